/* The actor type of the tests of rings. */
typedef struct { long balance; uint ticks; ulong digest; } Account;
typedef struct { ulong to; int amount; } Transfer;

enum { OVERDRAWN = -7, NOTE = 1, FAREWELL = 2 };

void add(gb_context *cx, Account *self, const int *amount, long *reply)
{
    *reply = self->balance += *amount;
}

void pay(gb_context *cx, Account *self, const Transfer *transfer, Account *after)
{
    if (self->balance < transfer->amount) {
        gb_refuse(cx, OVERDRAWN);
        return;
    }
    self->balance -= transfer->amount;
    gb_tell(cx, transfer->to, add, &transfer->amount);
    *after = *self;
}

/* The digest shows the order of the values. */
void fold(gb_context *cx, Account *self, const ulong *value)
{
    self->digest = self->digest * 31 + *value;
}

void note(gb_context *cx, Account *self, const int *value, int *echo)
{
    gb_emit(cx, NOTE, value);
    *echo = *value;
}

void wire(gb_context *cx, Account *self, const Transfer *transfer)
{
    gb_port_tell(cx, 3, transfer->to, &transfer->amount);
}

void weigh(gb_context *cx, Account *self, const uint *index, float *weight)
{
    *weight = ((global const float *)gb_bound(cx, 0))[*index];
}

void tick(gb_context *cx, Account *self) { self->ticks++; }

void leave(gb_context *cx, Account *self)
{
    gb_emit(cx, FAREWELL, &self->balance);
    gb_release_self(cx);
}

/* It keeps the ring busy for ever. */
void circle(gb_context *cx, Account *self) { gb_tell_next(cx, circle); }
