__global__ void relu_kernel(float* y, const float* x) { y[threadIdx.x] = fmaxf(x[threadIdx.x], 0); }

void relu(float* y, const float* x, int n) { relu_kernel<<<1, n>>>(y, x); }
