#pragma once

namespace ckptscope::kernels {

#ifdef __x86_64__
template <auto Loop, typename... Arguments>
[[gnu::target("avx2"), gnu::flatten]] auto withAvx2(Arguments... arguments)
{
    return Loop(arguments...);
}
#endif

/// Calls a plain loop, compiled for wider vectors if this processor has them. There is no FMA, so all round alike.
template <auto Loop, typename... Arguments>
auto vectorised(Arguments... arguments)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        return withAvx2<Loop>(arguments...);
    }
#endif
    return Loop(arguments...);
}

} // namespace ckptscope::kernels
