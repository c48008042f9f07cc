/* Typed pipelines: any number of items through a chain of kernels. docs/pipelines.md is the guide.
 */
#ifndef GPUBRIDGE_CPP_PIPELINE_HPP
#define GPUBRIDGE_CPP_PIPELINE_HPP

#include <gpubridge/cpp/kernel.hpp>
#include <gpubridge/cpp/stage.hpp>

namespace gpubridge
{

/* One run's limits, as in gb_flow_desc. */
struct FlowOptions {
    std::string device{};
    bool fallback = false;
    uint64_t batch_items = 0;  /* 0: sized for each device as the run goes */
    uint64_t memory_bytes = 0; /* for undelivered batches. 0: 256 MiB */
    Timeout timeout{};
    Timeout batch_timeout{};
    std::optional<Retry> retry{};
    Priority priority = Priority::inherited;
    std::string tenant{};
    std::optional<gb_trace_context> trace{};
    std::function<void(const gb_flow_report &report)> progress{};
};

namespace detail
{

/* One run, with its functions, which are all called on the thread that runs it. */
class Flow
{
  public:
    using Fill = std::function<std::optional<size_t>(void *items, size_t capacity)>;
    using Take = std::function<void(const void *results, uint64_t first, size_t count)>;

    /* `desc` has any arrays, and the count. */
    static gb_flow_report run(gb_pipeline *pipeline, gb_flow_desc desc, const Fill &source,
                              const Take &sink, const FlowOptions &options)
    {
        Flow flow(source, sink, options);
        gb_retry_rule rule;
        desc.flags = options.fallback ? uint32_t{GB_LAUNCH_FALLBACK} : 0;
        desc.source = source ? on_source : nullptr;
        desc.sink = sink ? on_sink : nullptr;
        desc.progress = options.progress ? on_progress : nullptr;
        desc.user = &flow;
        desc.batch_items = options.batch_items;
        desc.memory_bytes = options.memory_bytes;
        desc.device = or_null(options.device);
        desc.retry = describe(options.retry, rule);
        desc.timeout_ns = limit_ns(options.timeout);
        desc.batch_timeout_ns = limit_ns(options.batch_timeout);
        desc.tenant = or_null(options.tenant);
        desc.priority = static_cast<gb_priority>(options.priority);
        desc.trace = options.trace ? &*options.trace : nullptr;
        auto report = sized<gb_flow_report>();
        const gb_status status = gb_pipeline_run(pipeline, &desc, &report);
        if (flow.thrown_ && status == GB_ERROR_CANCELLED) {
            std::rethrow_exception(flow.thrown_);
        }
        check(status);
        return report;
    }

  private:
    Flow(const Fill &source, const Take &sink, const FlowOptions &options)
        : source_(source), sink_(sink), options_(options)
    {
    }

    template <class Step> static gb_status shield(void *user, Step step) noexcept
    {
        Flow &flow = *static_cast<Flow *>(user);
        try {
            return step(flow);
        } catch (...) {
            flow.thrown_ = std::current_exception();
            return fail_with_caught(GB_ERROR_CANCELLED);
        }
    }

    static gb_status on_source(void *user, void *items, uint64_t capacity, uint64_t *count) noexcept
    {
        return shield(user, [&](Flow &flow) {
            const std::optional<size_t> given = flow.source_(items, capacity);
            *count = given.value_or(0);
            return given ? GB_OK : GB_NOT_READY;
        });
    }

    static gb_status on_sink(void *user, const void *results, uint64_t first,
                             uint64_t count) noexcept
    {
        return shield(user, [&](Flow &flow) {
            flow.sink_(results, first, count);
            return GB_OK;
        });
    }

    static gb_status on_progress(void *user, const gb_flow_report *report) noexcept
    {
        return shield(user, [&](Flow &flow) {
            flow.options_.progress(*report);
            return GB_OK;
        });
    }

    const Fill &source_;
    const Take &sink_;
    const FlowOptions &options_;
    std::exception_ptr thrown_;
};

} // namespace detail

/* A chain from items of `In` to results of `Out`. With an `In` of void it has no input, and its
 * first stage works from batch::first(). */
template <class In, class Out = In> class Pipeline : public Handle<gb_pipeline>
{
    static_assert((std::is_void_v<In> || detail::is_plain<In>)&&detail::is_plain<Out>,
                  "an item must be trivially copyable, and not a pointer");

  public:
    /* An empty handle, and a pipeline with no stages yet. */
    Pipeline() noexcept = default;
    explicit Pipeline(const Runtime &runtime)
        : Handle(detail::Access::life(runtime), create(runtime)),
          chain_({detail::bytes_of<In>, detail::first_number<In>()})
    {
    }

    /* Appends a stage. `range` is one item's work items, or auto_range. */
    template <class... Params>
    Pipeline &add(const Kernel<void(Params...)> &kernel, const Range &range,
                  detail::Exactly<detail::StageArg<Params>>... args)
    {
        chain_.add(handle(), kernel.handle(), range,
                   std::array<detail::StageBuffer, sizeof...(Params)>{args.get()...},
                   std::array<gb_type, sizeof...(Params)>{
                       detail::first_number<typename detail::Arg<Params>::Element>()...});
        return *this;
    }

    /* Runs every item through the chain, and returns when the last is delivered.
     *
     * `input` is a container; or a function that fills a Span<In> and returns how many it wrote,
     * 0 at the end, or std::nullopt if the next may be long in coming; or, with no `In`, a count.
     * `output` is a container with room for each result, or a function of a Span<const Out> and, if
     * it wants, the number of its first item. What a function throws ends the run, and is thrown
     * from here. */
    template <class Input, class Output>
    gb_flow_report run(Input &&input, Output &&output, const FlowOptions &options = {}) const
    {
        gb_pipeline *const pipeline = handle();
        chain_.check_results({sizeof(Out), detail::first_number<Out>()});
        auto desc = detail::sized<gb_flow_desc>();
        const detail::Flow::Fill source = read_from(input, desc);
        const detail::Flow::Take sink = write_to(output, desc, source != nullptr);
        return detail::Flow::run(pipeline, desc, source, sink, options);
    }

    /* From any thread: has the run end with GB_ERROR_CANCELLED; false if there is no run. */
    bool cancel() const
    {
        return detail::check_unless(gb_pipeline_cancel(handle()), GB_ERROR_BUSY);
    }

  private:
    static gb_pipeline *create(const Runtime &runtime)
    {
        gb_pipeline *made = nullptr;
        check(gb_pipeline_create(runtime.handle(), detail::bytes_of<In>, &made));
        return made;
    }

    template <class Input> static detail::Flow::Fill read_from(Input &input, gb_flow_desc &desc)
    {
        if constexpr (std::is_void_v<In>) {
            desc.item_count = detail::Count<uint64_t>(input).get();
            return nullptr;
        } else if constexpr (std::is_convertible_v<Input &, Span<const In>>) {
            const Span<const In> items = input;
            desc.input = items.data();
            desc.item_count = items.size();
            return nullptr;
        } else {
            return [&input](void *items, size_t capacity) -> std::optional<size_t> {
                return input(Span<In>(static_cast<In *>(items), capacity));
            };
        }
    }

    template <class Output>
    detail::Flow::Take write_to(Output &output, gb_flow_desc &desc, bool has_source) const
    {
        if constexpr (std::is_convertible_v<Output &, Span<Out>>) {
            const Span<Out> results = output;
            if (has_source) {
                desc.item_count = results.size(); /* the most that the source is asked for */
            }
            if (results.size() < desc.item_count || (has_source && results.empty())) {
                detail::refuse("the output has room for only " + std::to_string(results.size()) +
                               " results");
            }
            desc.output = results.data();
            return nullptr;
        } else {
            return [&output, is_one = chain_.has_summary()](
                       const void *results, [[maybe_unused]] uint64_t first, size_t count) {
                const Span<const Out> batch(static_cast<const Out *>(results), is_one ? 1 : count);
                if constexpr (std::is_invocable_v<Output &, Span<const Out>, uint64_t>) {
                    output(batch, first);
                } else {
                    output(batch);
                }
            };
        }
    }

    detail::Chain chain_;
};

} // namespace gpubridge

#endif
