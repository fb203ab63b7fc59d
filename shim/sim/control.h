/* How tests steer the simulated driver. Look these up with dlsym: a real driver has none of them,
 * and the presence of cmt_sim_calls is how cmt tells the two apart. A `function` that the driver
 * does not export aborts the process. */
#ifndef CMT_SHIM_SIM_CONTROL_H_
#define CMT_SHIM_SIM_CONTROL_H_

#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* After `skip` more calls of the exported name `function`, the next `count` calls (-1 for all) do
 * nothing and return `error`. A count of 0 clears the failure. */
void cmt_sim_fail(const char* function, int skip, int count, int error);

/* How often the exported name `function` has been called, failed calls included. */
uint64_t cmt_sim_calls(const char* function);

/* The bytes that cuMemHostRegister holds pinned now. */
uint64_t cmt_sim_registered_bytes(void);

/* After `skip` more transfers from or to pinned memory, the next one delivers a wrong byte. */
void cmt_sim_corrupt(int skip);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif /* CMT_SHIM_SIM_CONTROL_H_ */
