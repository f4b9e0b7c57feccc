#pragma once

#include "core/values/slabs.h"

#include <string>

namespace ckptscope::cli {

/// A line on standard error that rewrites itself, and only on a terminal.
class ProgressLine {
public:
    /// For a window on another machine, each percent gets a line of its own.
    explicit ProgressLine(bool isForWindow = false);
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine();

    /// Of bytes.
    void show(int64_t done, int64_t total);
    /// Work that reports here, and must not outlive this.
    Work work();

private:
    bool advance(double share);

    bool m_isForWindow;
    bool m_isTerminal;
    int m_percent = -1;
};

} // namespace ckptscope::cli
