/* The C++ interface: balls bounce on the best device, a lambda and a built-in add up the energy
 * that they have left, and actors count those in each lane. */
#include <gpubridge/gpubridge.hpp>

#include <cstdio>

namespace gb = gpubridge;

namespace
{

constexpr size_t ball_count = 100000;
constexpr size_t lane_count = 4;

struct Ball {
    float height;
    float speed;
};

constexpr char source[] = R"(
    typedef struct { float height; float speed; } Ball;

    kernel void fall(global Ball *balls, float seconds)
    {
        Ball ball = balls[get_global_id(0)];
        ball.speed -= 9.8f * seconds;
        ball.height += ball.speed * seconds;
        if (ball.height < 0) {
            ball = (Ball){0, -0.8f * ball.speed};
        }
        balls[get_global_id(0)] = ball;
    })";

class Lane
{
  public:
    void see(const Ball &ball)
    {
        rising_ += ball.speed > 0 ? 1 : 0;
    }

    uint32_t rising() const
    {
        return rising_;
    }

  private:
    uint32_t rising_ = 0;
};

/* Gives the mean energy that is left after two seconds, in joules for each kilogram. */
float bounce(const gb::Runtime &runtime, const std::string &device, std::vector<Ball> &balls)
{
    const gb::Kernel<void(Ball *, float)> fall(runtime, "fall", source);
    const gb::Kernel<void(const float *, float *)> sum(runtime, "sum");
    const gb::Kernel energy_of(runtime, "energy", [](gb::Item i, const Ball *all, float *energy) {
        energy[i.x] = 9.8F * all[i.x].height + all[i.x].speed * all[i.x].speed / 2;
    });

    gb::Buffer<Ball> wrapped = gb::wrap(runtime, balls);
    const gb::Buffer<float> energies(runtime, balls.size());
    const gb::Buffer<float> total(runtime, 1);
    gb::LaunchOptions options;
    options.device = device;
    for (int step = 0; step < 200; step++) {
        fall.launch(balls.size(), options, wrapped, 0.01F);
    }
    energy_of.launch(balls.size(), wrapped, gb::overwrite(energies));
    sum.launch(gb::auto_range, energies, total);
    wrapped.close(); /* it waits, and `balls` then holds the result */
    return total.read()[0] / static_cast<float>(balls.size());
}

void count_lanes(const gb::Runtime &runtime, const std::vector<Ball> &balls)
{
    const gb::ActorType<Lane> lane(runtime, "lane", gb::on("see", &Lane::see));
    gb::RingOptions options;
    options.spawn_on_message = true;
    const gb::Ring lanes(lane, options);
    for (size_t i = 0; i < balls.size(); i++) {
        lanes.tell(i * lane_count / balls.size(), &Lane::see, balls[i]);
    }
    for (size_t id = 0; id < lane_count; id++) {
        std::printf("lane %zu: %u are rising\n", id, lanes.state(id).rising());
    }
}

} // namespace

/* An optional argument is a selector, such as "vulkan". */
int main(int argc, char **argv)
{
    try {
        std::vector<Ball> balls(ball_count);
        for (size_t i = 0; i < ball_count; i++) {
            balls[i].height = 10 * static_cast<float>(i) / ball_count;
        }
        const gb::Runtime runtime;
        const float energy = bounce(runtime, argc > 1 ? argv[1] : "auto", balls);
        std::printf("%.0f of 49 J/kg are left\n", static_cast<double>(energy));
        count_lanes(runtime, balls);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "particles: %s\n", error.what());
        return 1;
    }
}
