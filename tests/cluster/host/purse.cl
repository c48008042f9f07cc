/* The tests' actor, whose state shows the order of all that it has had. fixture.c has it in C. */
typedef struct {
    ulong digest;
    ulong count;
} Purse;

void fold(gb_context *cx, Purse *self, const ulong *value, ulong *digest)
{
    self->count++;
    *digest = self->digest = self->digest * 1000003 + *value;
    if (*value == 13) {
        gb_refuse(cx, -13);
    }
}

void spread(gb_context *cx, Purse *self, const ulong *hops)
{
    const ulong digest = self->digest = self->digest * 31 + gb_self(cx) + ++self->count;
    const ulong left = *hops - 1;
    gb_emit(cx, (uint)*hops, &digest);
    gb_tell(cx, (uint)digest % 500, fold, &digest);
    if (*hops != 0) {
        gb_tell(cx, (uint)(digest >> 3) % 500, spread, &left);
    }
}

void leave(gb_context *cx, Purse *self)
{
    gb_release_self(cx);
}
