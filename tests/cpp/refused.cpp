/* Wrong uses that a static_assert stops, for refused.sh. types.hpp has those that match no
 * overload.
 */
#include <gpubridge/gpubridge.hpp>

namespace gb = gpubridge;

struct Other {
    int value;
    void touch();
};

struct alignas(64) Aligned {
    int value;
};

void misuse(gb::Runtime &runtime, gb::Event &event, gb::Ring<int> &ring, gb::Context &context)
{
    gb::Buffer<std::string> names; /* refused: an element must be trivially copyable */
    gb::Buffer<int *> pointers;    /* refused: an element must be trivially copyable */
    gb::ActorType<int *> pointer;  /* refused: a state must be trivially copyable */
    gb::Pipeline<int *> pipeline;  /* refused: an item must be trivially copyable */
    gb::Handler<void(int, int)> h; /* refused: a handler takes one message at most */
    (void)gb::Vector<float, 5>{};  /* refused: a vector has 2, 3, 4, 8 or 16 lanes */
    event.on_finish([] {});        /* refused: callback takes a `const Outcome &` */
    ring.tell(1, &Other::touch);   /* refused: that is a member of another state */
    context.emit(0, &ring);        /* refused: a value must be trivially copyable */

    /* refused: so it cannot be `mutable` */
    gb::Kernel counting(runtime, "counting", [calls = 0](gb::Item) mutable { calls++; });

    /* refused: a message or a reply must be trivially copyable */
    gb::ActorType<int> named(runtime, "named", gb::on("name", [](int &) { return std::string(); }));

    /* refused: a state is aligned only as by malloc */
    gb::ActorType<Aligned> aligned(runtime, "aligned", gb::on("touch", [](Aligned &) {}));
}
