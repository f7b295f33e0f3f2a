// Away from Apple's systems, the Metal back end only makes plans.
#include "backend/shader/runtime/driver.h"

namespace ts::shader {

const Api kApi = {"metal", TS_DEVICE_METAL, false};

std::vector<FoundDevice> find_devices() {
  fail(TS_ERROR_BACKEND,
       "it is not part of this build (its driver needs macOS; only plans and MSL are here)");
}

std::unique_ptr<Recorder> attach_device(const ts_attachment& /*attachment*/) {
  fail(TS_ERROR_BACKEND, "Metal's driver is not part of this build; attach no device, and replay a plan");
}

}  // namespace ts::shader
