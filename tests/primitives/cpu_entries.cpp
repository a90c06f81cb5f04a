// Compiles entries.h for the CPU.
#include "entries.h"
