// This header has moved.
#pragma once

#include "device/block/cumulative.cuh"
