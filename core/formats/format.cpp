#include "core/formats/format.h"

#include "core/text/json.h"
#include "core/text/strings.h"
#include "core/text/unicode.h"
#include "core/text/wording.h"

namespace ckptscope {

Candidate::Candidate(const Location& location)
    : m_folder(listedOnce(location.folder)),
      m_source(location.file.empty() ? nullptr : location.folder->open(location.file))
{
}

const std::string& Candidate::head() const
{
    constexpr int64_t headBytes = 512;
    if (!m_head) {
        m_head = m_source ? m_source->head(headBytes) : "";
    }
    return *m_head;
}

const std::string& Candidate::jsonText() const
{
    if (!m_jsonText) {
        m_jsonText = startsLikeJson(head()) ? decodeText(m_source->readAll(maxJsonBytes)) : "";
    }
    return *m_jsonText;
}

bool startsLikeJson(const std::string& head)
{
    const std::string text = decodeText(head);
    const std::string_view start = trimmed(text);
    // A typed spec may start with a comment, which may be longer than the head.
    return start.starts_with('{') || start.starts_with("//") || start.starts_with("/*");
}

} // namespace ckptscope
