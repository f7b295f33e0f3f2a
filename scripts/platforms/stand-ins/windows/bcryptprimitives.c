// Wine 8 lacks bcryptprimitives.dll. Rust programs, such as wgpu-native, take their random bytes from it.
#include <windows.h>

// This declares RtlGenRandom, and needs the types above.
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T size) {
  return RtlGenRandom(bytes, (ULONG)size);
}
