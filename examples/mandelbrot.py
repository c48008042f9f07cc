"""Draws the Mandelbrot set in the terminal: a kernel of one's own, on a NumPy array.

python examples/mandelbrot.py [DEVICE]
"""

import sys

import numpy as np

import gpubridge as gb

SOURCE = """
kernel void escape(int limit, global int *steps)
{
    size_t column = get_global_id(0), row = get_global_id(1);
    float2 c = (float2)(2.6f * column / get_global_size(0) - 2.0f,
                        2.4f * row / (get_global_size(1) - 1) - 1.2f);
    float2 z = 0;
    int step = 0;
    for (; step < limit && dot(z, z) <= 4; step++) {
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    }
    steps[row * get_global_size(0) + column] = step;
}
"""
SHADES = np.array(list(" .:-=+*#%@"))
LIMIT = 36


def main() -> None:
    steps = np.empty((25, 78), np.int32)
    with gb.Runtime() as rt:
        escape = rt.register("escape", SOURCE)
        try:
            device = rt.find_device(sys.argv[1]) if len(sys.argv) > 1 else None
        except gb.Error as error:
            print(f"mandelbrot: {error}", file=sys.stderr)
            sys.exit(2)
        escape(LIMIT, steps, size=steps.shape[::-1], device=device)
    for row in SHADES[steps * (len(SHADES) - 1) // LIMIT]:
        print("".join(row).rstrip())


if __name__ == "__main__":
    main()
