// Compiles entries.h for a GPU.
#include "entries.h"
