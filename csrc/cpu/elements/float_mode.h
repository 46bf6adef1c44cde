#pragma once

#include "core/float_mode.h"
