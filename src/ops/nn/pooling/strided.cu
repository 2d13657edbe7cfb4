// Pooling of whole planes, as the terms of a frame (groups/params.h). `pooled` is y, or dy. The
// backward pass is that of an average.
// Example options: -DELEMENT=bf16 -DBACKWARD=0 -DMAXIMUM=1 -DVECTOR=8 -DACROSS_GROUPS=0 -DHELD=8
// -DFLAT=1 -DEDGES=7
#include "ops/nn/common/vector.h"
#include "ops/nn/groups/params.h"

#define REDUCES (!BACKWARD)
#define MAPS BACKWARD

typedef struct {
  WS_GLOBAL Element* pooled;
  float share;  // Of each element in an average.
} Context;

typedef float Group;

WS_FUNCTION Group open_group(const Context* context, i64 at) {
  return BACKWARD ? load_element(context->pooled + at) * context->share : 0.0f;
}

WS_FUNCTION Summary empty_summary() {
  const Summary empty = {MAXIMUM ? MINUS_INFINITY : 0.0f, 0.0f};
  return empty;
}

WS_FUNCTION Summary merge(Summary s, Summary other) {
  s.a = MAXIMUM ? larger(s.a, other.a) : s.a + other.a;
  return s;
}

WS_FUNCTION Summary add_term(Summary s, float x, float dy) {
  (void)dy;
  const Summary term = {x, 0.0f};
  return merge(s, term);
}

WS_FUNCTION void conclude(const Context* context, const Group* group, Summary s) {
  (void)context, (void)group, (void)s;
}

WS_FUNCTION void record(const Context* context, Summary s, i64 at) {
  store_element(context->pooled + at, MAXIMUM ? s.a : s.a * context->share);
}

WS_FUNCTION float map_term(const Group* group, float x, float dy) {
  (void)x, (void)dy;
  return *group;
}

#include "ops/nn/groups/strided.h"

FRAME_KERNEL pooling_strided(FRAME_PARAMETERS, WS_GLOBAL Element* pooled, float share) {
  const Context context = {pooled, share};
  RUN_FRAME(&context);
}
