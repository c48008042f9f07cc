/* Checks a C++ type against a type of portable source. It has no public names. */
#ifndef GPUBRIDGE_CPP_LAYOUT_HPP
#define GPUBRIDGE_CPP_LAYOUT_HPP

#include <gpubridge/cpp/error.hpp>
#include <gpubridge/cpp/value.hpp>
#include <gpubridge/describe.h>

#include <algorithm>
#include <new>
#include <utility>

namespace gpubridge
{

namespace detail
{

inline constexpr size_t most_probed = 32;

/* What C++17 can learn of a type: its size, and the first numbers in it, in order. */
struct Shape {
    size_t size_bytes;
    size_t count;
    gb_type numbers[most_probed];
    /* For a struct: whether one of them is at that offset, and not after some padding. */
    bool (*is_at)(size_t index, size_t offset_bytes, size_t size_bytes);
};

struct NumberFacts {
    const char *name;
    size_t size_bytes;
};

inline NumberFacts facts_of(gb_type type) noexcept
{
    constexpr NumberFacts facts[] = {{"struct", 1}, {"char", 1},  {"uchar", 1}, {"short", 2},
                                     {"ushort", 2}, {"int", 4},   {"uint", 4},  {"long", 8},
                                     {"ulong", 8},  {"float", 4}, {"double", 8}};
    return facts[static_cast<size_t>(type) < std::size(facts) ? type : GB_TYPE_BYTES];
}

/* Where a number goes, after others that end at `end_bytes`. */
inline size_t offset_after(size_t end_bytes, gb_type type) noexcept
{
    const size_t size_bytes = facts_of(type).size_bytes;
    return (end_bytes + size_bytes - 1) / size_bytes * size_bytes;
}

/* If not, some are bit-fields or are packed, and nothing is known of their offsets. */
inline bool has_room_for_its_numbers(const Shape &shape) noexcept
{
    size_t end_bytes = 0;
    for (const gb_type type : Span<const gb_type>(shape.numbers, shape.count)) {
        end_bytes = offset_after(end_bytes, type) + facts_of(type).size_bytes;
    }
    return end_bytes <= shape.size_bytes;
}

/* Becomes a 0 or a 1 of any type of number, and notes which. Nothing else can be made from it, so
 * in an aggregate's initializer it passes through nested structs and arrays to the next number. */
class Probe
{
  public:
    explicit Probe(gb_type &seen, bool is_one = false) noexcept : seen_(&seen), is_one_(is_one)
    {
    }

    template <class Number, If<is_number<Number>> = 0> operator Number() const noexcept
    {
        *seen_ = number_type<Number>();
        return static_cast<Number>(is_one_);
    }

  private:
    gb_type *seen_;
    bool is_one_;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* It may read padding, so it is asked only about what would otherwise be refused. */
template <class T, size_t... Index>
bool has_number_at(size_t index, size_t offset_bytes, size_t size_bytes)
{
    alignas(T) unsigned char bytes[sizeof(T)] = {};
    gb_type seen = GB_TYPE_BYTES;
    ::new (static_cast<void *>(bytes)) T(T{Probe(seen, Index == index)...});
    return std::any_of(bytes + offset_bytes, bytes + offset_bytes + size_bytes,
                       [](unsigned char byte) { return byte != 0; });
}

template <class T, size_t... Index>
auto probe(Shape &shape, std::index_sequence<Index...>)
    -> decltype(void(T{Probe(shape.numbers[Index])...}))
{
    [[maybe_unused]] const T made{Probe(shape.numbers[Index])...};
    shape.count = sizeof...(Index);
    if constexpr (!std::is_array_v<T>) {
        shape.is_at = has_number_at<T, Index...>;
    }
}

#pragma GCC diagnostic pop

template <class T, size_t Count, class = void> inline constexpr bool takes_probes = false;
template <class T, size_t Count>
inline constexpr bool takes_probes<
    T, Count, decltype(probe<T>(std::declval<Shape &>(), std::make_index_sequence<Count>()))> =
    true;

template <class T, size_t Known = 0> constexpr size_t count_numbers() noexcept
{
    if constexpr (Known < most_probed) {
        if constexpr (takes_probes<T, Known + 1>) {
            return count_numbers<T, Known + 1>();
        }
    }
    return Known;
}

template <class T> Shape shape_of()
{
    Shape shape{bytes_of<T>, 0, {}, nullptr};
    if constexpr (is_number<T>) {
        shape.numbers[shape.count++] = number_type<T>();
    } else if constexpr (std::is_aggregate_v<T> && !std::is_union_v<T>) {
        if constexpr (count_numbers<T>() > 0) {
            probe<T>(shape, std::make_index_sequence<count_numbers<T>()>());
            shape.count = has_room_for_its_numbers(shape) ? shape.count : 0;
        }
    }
    return shape;
}

/* Pairs a shape's numbers with a layout's, for as long as they are sure to be at the same offset.
 * That ends at padding that only one side spells out or that follows three lanes, and at a union,
 * a bool or a half. */
class Comparison
{
  public:
    Comparison(const std::string &subject, const Shape &shape) : subject_(subject), shape_(shape)
    {
    }

    /* This and `walk` give whether to go on. */
    bool number(gb_type type, size_t offset_bytes, const std::string &path)
    {
        if (next_ == shape_.count) {
            return false;
        }
        const gb_type ours = shape_.numbers[next_++];
        if (offset_after(end_bytes_, ours) != offset_bytes) {
            return false;
        }
        if (ours != type) {
            if (shape_.is_at != nullptr &&
                !shape_.is_at(next_ - 1, offset_bytes, facts_of(ours).size_bytes)) {
                return false;
            }
            refuse(subject_ + (path.empty() ? "" : ", at `" + path + "`,") + " is " +
                   facts_of(type).name + ", but is " + facts_of(ours).name + " in C++");
        }
        end_bytes_ = offset_bytes + facts_of(ours).size_bytes;
        return true;
    }

    /* Against another type of C++. */
    void numbers(const Shape &theirs)
    {
        bool goes_on = true;
        for (size_t i = 0; goes_on && i < theirs.count; i++) {
            goes_on = number(theirs.numbers[i], offset_after(end_bytes_, theirs.numbers[i]), "");
        }
    }

    /* NOLINTNEXTLINE(misc-no-recursion): the language nests types 31 deep at most */
    bool walk(const gb_layout *layout, size_t offset_bytes, const std::string &path)
    {
        auto info = sized<gb_layout_info>();
        check(gb_layout_get_info(layout, &info));
        bool goes_on = info.count > 0;
        for (size_t i = 0; goes_on && i < info.count; i++) {
            if (info.kind == GB_LAYOUT_NUMBER) {
                goes_on =
                    number(info.type, offset_bytes + i * facts_of(info.type).size_bytes, path);
            } else if (info.kind == GB_LAYOUT_ARRAY) {
                goes_on = walk(info.element, offset_bytes + i * (info.size_bytes / info.count),
                               path + "[" + std::to_string(i) + "]");
            } else if (info.kind == GB_LAYOUT_STRUCT) {
                auto field = sized<gb_field_info>();
                check(gb_layout_get_field(layout, i, &field));
                goes_on =
                    walk(field.layout, offset_bytes + field.offset_bytes, path + "." + field.name);
            } else {
                goes_on = false;
            }
        }
        return goes_on;
    }

  private:
    const std::string &subject_;
    const Shape &shape_;
    size_t next_ = 0;
    size_t end_bytes_ = 0;
};

/* `layout` may be null. `subject` begins the sentence. */
inline void check_shape(const std::string &subject, const Shape &shape, size_t size_bytes,
                        const gb_layout *layout)
{
    if (layout != nullptr) {
        Comparison(subject, shape).walk(layout, 0, "");
    }
    if (shape.size_bytes != size_bytes) {
        refuse(subject + " has " + std::to_string(size_bytes) + " bytes, but has " +
               std::to_string(shape.size_bytes) + " in C++");
    }
}

} // namespace detail

} // namespace gpubridge

#endif
