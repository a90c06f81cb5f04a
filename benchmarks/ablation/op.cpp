// A hook for csrc/core/method.h that turns one method off. It is native because a hook in Python would add
// microseconds to each choice, which would hide what a method gains on a small input.
#include <string>

static std::string turned_off;

// An empty name turns every method on. No operator may be running during this call.
extern "C" [[gnu::visibility("default")]] void turn_off(const char* method) { turned_off = method; }

extern "C" [[gnu::visibility("default")]] bool decide(const char* method, bool is_faster, bool is_last) {
  return is_last || (is_faster && turned_off != method);
}
