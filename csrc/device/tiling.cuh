// This header has moved.
#pragma once

#include "device/grid/tiling.cuh"
