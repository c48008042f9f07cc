# shellcheck shell=bash
install_the_build
example by-hand
[[ $(./a.out) == "2 4 6" ]]
rm -r build
[[ -f CMakeLists.txt ]]
example build

cp "$BUILD/blocks/handlers/account.cl" .
gpubridge compile account.cl --output fx --skip avx2,avx512,cuda,vulkan
cat >bank.c <<END
#include "fx.h"
int main(void)
{
    gb_runtime *runtime;
    gb_ring *ring;
    int64_t amount = 5, balance = 0;
    if (gb_runtime_create(NULL, &runtime) || fx_register(runtime)) return 1;
    $(block actor-type)
    return gb_actor_read_state(ring, 42, GB_BYTES(balance)) || balance != amount;
}
END
read -ra flags < <(pkg-config --cflags --libs gpubridge)
cc @fx.cpu.flags -c fx.cpu.c
cc bank.c fx.c fx.cpu.o "${flags[@]}" -lm -o bank
./bank
