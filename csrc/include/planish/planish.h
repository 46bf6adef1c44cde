// The whole public API.
#pragma once

#include "planish/array.h"
#include "planish/compile.h"
#include "planish/conv.h"
#include "planish/conversion.h"
#include "planish/cuda.h"
#include "planish/error.h"
#include "planish/fft.h"
#include "planish/formats.h"
#include "planish/host_pool.h"
#include "planish/math.h"
#include "planish/metal_kernel.h"
#include "planish/norm.h"
#include "planish/runtime.h"
#include "planish/signal.h"
#include "planish/tuning.h"
