"""Dtypes from source, the checking of a user's own, and the conversion of single values."""

import collections
import dataclasses

import numpy as np
import pytest

import gpubridge as gb

SOURCE = """
typedef struct { char tag; double weight; } Item;
typedef struct {
    bool is_open;
    float3 place;
    Item items[2];
    char name[6];
    union { int whole; ushort halves[2]; };
} Shelf;

void item(gb_context *cx, Shelf *self, const Item *m, Item *r) { *r = *m; }
void small(gb_context *cx, Shelf *self, const char *m, char *r) { *r = *m; }
void large(gb_context *cx, Shelf *self, const ulong *m, ulong *r) { *r = *m; }
void real(gb_context *cx, Shelf *self, const float *m, float *r) { *r = *m; }
void flip(gb_context *cx, Shelf *self, const bool *m, bool *r) { *r = !*m; }
void turn(gb_context *cx, Shelf *self, const float3 *m, float3 *r) { *r = (*m).yzx; }
void total(gb_context *cx, Shelf *s, double *r)
{
    *r = s->is_open + s->place.z + s->items[1].tag + s->items[1].weight + s->name[1] + s->halves[1];
}
"""
ITEM = np.dtype([("tag", "i1"), ("weight", "f8")], align=True)
SHELF = {
    "is_open": True,
    "place": (1, 2, 30),
    "items": [(0, 0), {"tag": 100, "weight": 0.5}],
    "name": b"\x01\x04",
    "whole": 2000 << 16,
}
Pair = collections.namedtuple("Pair", "weight tag")


@dataclasses.dataclass
class Item:
    weight: float
    tag: int


@pytest.fixture(scope="module")
def shelves(own_settings):
    with gb.Runtime() as rt:
        yield rt.ring(rt.register_actor("shelf", SOURCE), spawn_on_message=True)


def shelf_dtype(**changes):
    fields = {
        "is_open": ("?", 0),
        "place": ("3f4", 16),
        "items": ((ITEM, 2), 32),
        "name": ("S6", 64),
        "whole": ("i4", 72),
    } | changes
    kept = {name: field for name, field in fields.items() if field is not None}
    formats, offsets = zip(*kept.values(), strict=True)
    return np.dtype({"names": list(kept), "formats": formats, "offsets": offsets, "itemsize": 80})


def test_the_source_gives_the_dtypes(shelves):
    handlers = shelves.type.handlers
    assert shelves.type.state_dtype == shelf_dtype(name=("6i1", 64), halves=("2u2", 72))
    assert handlers["item"].message_dtype == handlers["item"].reply_dtype == ITEM
    assert handlers["turn"].message_dtype == np.dtype("4f4")
    assert (handlers["total"].kind, handlers["total"].message_dtype) == (6, None)


def test_a_nested_value_reaches_the_fields_that_the_handler_sees(shelves):
    shelves.spawn(1, SHELF)
    assert shelves.ask(1, "total") == 1 + 30 + 100 + 0.5 + 4 + 2000
    state = shelves.read_state(1)
    state["items"][1]["tag"] = -100
    shelves.write_state(1, state)
    assert shelves.ask(1, "total") == 1 + 30 - 100 + 0.5 + 4 + 2000


@pytest.mark.parametrize(
    "value",
    [(3, 1.5), [3, 1.5], {"weight": 1.5, "tag": 3}, Pair(1.5, 3), Item(1.5, 3)]
    + [np.array([(3, 1.5)], ITEM)[0], np.array((3, 1.5), ITEM), (np.int64(3), np.float32(1.5))],
)
def test_a_struct_can_be_given_in_any_usual_form(shelves, value):
    assert shelves.ask(0, "item", value).item() == (3, 1.5)
    assert shelves.ask_batch([0], "item", [value]).tolist() == [(3, 1.5)]


def test_numbers_come_back_whole_as_pythons_own(shelves):
    cases = [("small", -128, -128), ("large", 2**64 - 1, 2**64 - 1), ("flip", np.False_, True)]
    for handler, sent, wanted in [*cases, ("real", 3, 3.0), ("real", -np.inf, -np.inf)]:
        reply = shelves.ask(0, handler, sent)
        assert (reply, type(reply)) == (wanted, type(wanted))


def test_three_lanes_take_the_room_of_four(shelves):
    assert shelves.ask(0, "turn", (1, 2, 3)).tolist() == [2, 3, 1]
    assert shelves.ask(0, "turn", np.float32([1, 2, 3])).tolist() == [2, 3, 1]
    replies = shelves.ask_batch([0, 0], "turn", np.float32([[1, 2, 3, 0], [4, 5, 6, 0]]))
    assert replies[:, :3].tolist() == [[2, 3, 1], [5, 6, 4]]
    with pytest.raises(TypeError, match="takes 16 bytes with its padding"):
        shelves.tell_batch([0], "turn", np.float32([[1, 2, 3]]))


@pytest.mark.parametrize(
    ("handler", "value", "error", "words"),
    [
        ("small", 128, OverflowError, "message of 'small'.* is int8, which cannot hold 128"),
        ("large", -1, OverflowError, "cannot hold -1"),
        ("large", np.int8(-1), OverflowError, "cannot hold -1"),
        ("real", 1e39, OverflowError, "float32, which cannot hold"),
        ("real", 10**400, OverflowError, "float32, which cannot hold"),
        ("real", np.finfo(np.longdouble).max, OverflowError, "float32, which cannot hold"),
        ("real", np.timedelta64(1, "ns"), TypeError, "not timedelta64"),
        ("turn", np.ma.masked_all(3, np.float32), TypeError, "masked"),
        ("flip", 2, OverflowError, "bool, which cannot hold 2"),
        ("small", 1.0, TypeError, "takes an integer, not float"),
        ("small", None, TypeError, "takes an integer, not NoneType"),
        ("real", "1", TypeError, "takes a real number, not str"),
        ("real", np.complex64(1), TypeError, "takes a real number"),
        ("turn", (1, 2), ValueError, "takes 3 values, not 2"),
        ("turn", "abc", TypeError, "takes a sequence of 3"),
        ("turn", np.zeros(3), TypeError, r"is float32\[3\], but the dtype has float64\[3\]"),
        ("item", (1,), ValueError, "takes 2 values, not 1"),
        ("item", (1, 2, 3), ValueError, "takes 2 values, not 3"),
        ("item", (1.0, 2), TypeError, "field 'tag' .* takes an integer"),
        ("item", (300, 0), OverflowError, "field 'tag' of the message"),
        ("item", {"tag": 1}, TypeError, "field 'weight' .* is missing"),
        ("item", {"tag": 1, "weight": 1, "wait": 1}, TypeError, "no field 'wait'"),
        ("item", np.zeros(2, ITEM), TypeError, r"the dtype has a struct\[2\]"),
        ("total", 0, TypeError, "must be left out"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(shelves, handler, value, error, words):
    with pytest.raises(error, match=words):
        shelves.tell(0, handler, value)
    with pytest.raises(error, match=words):
        shelves.tell_batch([0], handler, [value])


@pytest.mark.parametrize(
    ("state", "error", "words"),
    [
        (SHELF | {"items": [(0, 0), (0, "")]}, TypeError, r"field 'items\[1\].weight'"),
        (SHELF | {"name": b"1234567"}, ValueError, "field 'name' .* up to 6 bytes"),
        (SHELF | {"halves": (1, 2)}, ValueError, "field 'halves' .* overlaps"),
        (tuple(SHELF.values()), TypeError, "which member of a union"),
    ],
)
def test_a_fault_deep_in_a_value_is_named(shelves, state, error, words):
    with pytest.raises(error, match=words):
        shelves.spawn(9, state)


def test_a_users_dtype_that_fits_is_used_for_results(shelves):
    own = shelf_dtype(gap=("V15", 1))
    typed = shelves.type.with_dtypes(state=own).with_dtypes(replies={"item": ITEM})
    with shelves.runtime.ring(typed) as ring:
        ring.spawn(0, SHELF)
        state = ring.read_state(0)
    assert (state.dtype, state["name"]) == (own, b"\x01\x04")


@pytest.mark.parametrize(
    ("dtype", "words"),
    [
        (shelf_dtype(place=("3f4", 4)), "field 'place' .* at byte 16, but the dtype has it at 4"),
        (shelf_dtype(place=("3i4", 16)), r"field 'place' .* float32\[3\], .* has int32\[3\]"),
        (shelf_dtype(place=("2f4", 16)), r"field 'place' .* has float32\[2\]"),
        (shelf_dtype(whole=(">i4", 72)), "field 'whole' .* int32, but the dtype has >i4"),
        (shelf_dtype(is_open=None), "field 'is_open' .* missing from the dtype"),
        (shelf_dtype(extra=("i4", 4)), "the dtype has field 'extra'"),
        (shelf_dtype(extra=("V4", 16)), "the dtype has field 'extra'"),
        (shelf_dtype(items=((ITEM.descr[::2], 2), 32)), r"'items\[0\].weight' .* at byte 8"),
        (np.dtype("V80"), "the state of 'shelf' is a struct"),
        (np.dtype(object), "the state of 'shelf' is a struct"),
    ],
)
def test_a_users_dtype_that_differs_has_the_field_named(shelves, dtype, words):
    with pytest.raises(TypeError, match=words):
        shelves.type.with_dtypes(state=dtype)
    with pytest.raises(TypeError, match=words):
        shelves.spawn_batch([9], np.zeros(1, dtype))


def test_a_dtype_needs_the_structs_whole_size_and_a_handler_that_has_one(shelves):
    long = {"names": ITEM.names, "formats": ["i1", "f8"], "offsets": [0, 8], "itemsize": 24}
    with pytest.raises(TypeError, match="reply of 'item' takes 16 bytes .* has 24"):
        shelves.type.with_dtypes(replies={"item": long})
    with pytest.raises(TypeError, match="message of 'total' must be left out"):
        shelves.type.with_dtypes(messages={"total": "i4"})
    with pytest.raises(gb.NotFoundError, match="no handler named 'totals'"):
        shelves.type.with_dtypes(replies={"totals": "f8"})
