// Moved.
#pragma once

#include "device/grid/group_offsets.cuh"
