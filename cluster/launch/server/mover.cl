/* Copies and zeroes a client's bytes on whichever device has them. PIECE is uint4 or uchar. */
kernel void copy(global const PIECE *from, global PIECE *to)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}

kernel void zero(global PIECE *to)
{
    to[get_global_id(0)] = (PIECE)(0);
}
