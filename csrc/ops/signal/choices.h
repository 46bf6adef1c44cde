// The names by which Python knows the options of planish/signal.h.
#pragma once

#include "core/choice.h"
#include "planish/signal.h"

namespace planish::signal {

inline constexpr Choice<Mode> kModes[] = {
    {"full", Mode::full}, {"same", Mode::same}, {"valid", Mode::valid}};
inline constexpr Choice<Log> kLogs[] = {
    {"ln", Log::ln}, {"log10", Log::log10}, {"db", Log::decibels}};
inline constexpr Choice<Quality> kQualities[] = {{"high", Quality::high}, {"fast", Quality::fast}};
inline constexpr Choice<KaldiWindow> kKaldiWindows[] = {
    {"povey", KaldiWindow::povey},     {"hanning", KaldiWindow::hanning},
    {"hamming", KaldiWindow::hamming}, {"blackman", KaldiWindow::blackman},
    {"sine", KaldiWindow::sine},       {"rectangular", KaldiWindow::rectangular}};

// torch's names, then those that conv1d and numpy.pad have for the same.
inline constexpr Choice<PaddingMode> kPadModes[] = {
    {"constant", PaddingMode::zeros},      {"reflect", PaddingMode::reflect},
    {"replicate", PaddingMode::replicate}, {"circular", PaddingMode::circular},
    {"zeros", PaddingMode::zeros},         {"edge", PaddingMode::replicate},
    {"wrap", PaddingMode::circular}};

}  // namespace planish::signal
