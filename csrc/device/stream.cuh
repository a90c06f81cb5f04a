// This header has moved.
#pragma once

#include "device/grid/row_stream.cuh"
