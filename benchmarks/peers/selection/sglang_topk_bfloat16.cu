// SGLang compiles topk_v2 once for each dtype.
#define SGL_TOPK_SCORE_BF16
#include "sglang_topk.cu"
