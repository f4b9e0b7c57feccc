#include "app/cli/progress_line.h"

#include "app/cli/for_program.h"
#include "core/io/platform/system.h"
#include "core/text/wording.h"
#include "core/translate/host_export.h"

#include <fmt/format.h>

#include <utility>

namespace ckptscope::cli {

ProgressLine::ProgressLine(bool isForWindow) : m_isForWindow(isForWindow), m_isTerminal(isTerminal(stderr)) {}

ProgressLine::~ProgressLine()
{
    if (m_percent >= 0 && m_isTerminal && !m_isForWindow) {
        std::fputs("\r\x1b[K", stderr);
    }
}

bool ProgressLine::advance(double share)
{
    const auto percent = static_cast<int>(share * 100);
    if (isForProgram()) {
        if (std::exchange(m_percent, percent) != percent) {
            tellProgram("progress", share);
        }
        return false;
    }
    return (m_isTerminal || m_isForWindow) && std::exchange(m_percent, percent) != percent;
}

void ProgressLine::show(int64_t done, int64_t total)
{
    if (advance(static_cast<double>(done) / static_cast<double>(std::max<int64_t>(total, 1)))) {
        const std::string line =
            m_isForWindow ? fmt::format("{}{}\n", progressMark, m_percent)
                          : fmt::format("\r{:3}%  {} of {}\x1b[K", m_percent, shortBytes(done), shortBytes(total));
        std::fputs(line.c_str(), stderr);
    }
}

Work ProgressLine::work()
{
    return {.progress = [this](double share) {
        if (advance(share)) {
            std::fputs(fmt::format("\r{:3}%\x1b[K", m_percent).c_str(), stderr);
        }
    }};
}

} // namespace ckptscope::cli
