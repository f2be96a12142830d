/* NVIDIA's management library, with the answers that it gives on a GB10. vLLM picks its platform and kernels by them. */
#include <stdio.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3 };

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlInit(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int error) { return "Not Supported"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 1;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    static int the_gpu;
    *device = &the_gpu;
    return SUCCESS;
}

int nvmlDeviceGetName(void *device, char *name, unsigned size) {
    snprintf(name, size, "NVIDIA GB10");
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    *major = 12;
    *minor = 1;
    return SUCCESS;
}

/* A GB10 has no memory of its own, which is why nvidia-smi prints [N/A] for it. */
int nvmlDeviceGetMemoryInfo(void *device, void *memory) { return NOT_SUPPORTED; }
