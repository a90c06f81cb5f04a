// This header has moved.
#pragma once

#include "device/block/lane_counters.cuh"
