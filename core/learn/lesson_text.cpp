#include "core/learn/lesson_text.h"

#include "core/tensor/fold.h"
#include "core/text/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptscope {

std::vector<CheckedKeys> checkedKeysOf(const Lesson& lesson)
{
    std::vector<Fold> keys;
    for (size_t index = 0; index < lesson.checks.size(); ++index) {
        const KeyCheck& check = lesson.checks[index];
        keys.push_back({lesson.plan.targets[index].key, std::string(idOf(check.support)) + check.why, {index}});
    }
    std::vector<CheckedKeys> lines;
    for (const Fold& fold : foldKeys(std::move(keys))) {
        const KeyCheck& worst = lesson.checks[std::ranges::max(
            fold.members, {}, [&](size_t index) { return lesson.checks[index].distance; })];
        lines.push_back({worst.support, fold.name,
                         worst.support == Support::Close
                             ? fmt::format("differs by {}{:.2g}% of its spread",
                                           fold.members.size() > 1 ? "up to " : "", 100 * *worst.distance)
                             : worst.why});
    }
    std::ranges::stable_sort(lines, std::greater(), &CheckedKeys::support);
    return lines;
}

std::vector<std::string> unusedKeysOf(const Lesson& lesson)
{
    std::vector<std::string> keys;
    for (size_t source = 0; source < lesson.plan.sources.size(); ++source) {
        if (lesson.plan.sources[source].status == Status::Unexpected) {
            keys.push_back(lesson.plan.sourceKey(source));
        }
    }
    return foldedNames(keys);
}

std::string outcomeOf(const Lesson& lesson)
{
    if (!lesson.isRelated) {
        return "Nothing was learnt, because the values of the two files are unrelated. An example must hold the same "
               "weights in both layouts.";
    }
    const int64_t keys = std::ssize(lesson.checks);
    const int64_t unexplained = lesson.count(Support::Unexplained);
    return fmt::format("With {}, {} of the example's {} explained: {}.", counted(std::ssize(lesson.plan.rules), "rule"),
                       unexplained == 0 ? "all" : std::to_string(keys - unexplained),
                       counted(keys, "key") + (keys == 1 ? " is" : " are"), lesson.countsText());
}

} // namespace ckptscope
