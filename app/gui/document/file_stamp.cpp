#include "app/gui/document/file_stamp.h"

#include "app/gui/common/text.h"

#include <QDateTime>
#include <QDir>

namespace ckptscope::gui {

size_t stampOf(const Checkpoint& checkpoint)
{
    // A save writes every rank, so some of a thousand files are enough to see it.
    constexpr size_t mostFiles = 200;
    const Contents& contents = checkpoint.contents();
    size_t stamp = 0;
    for (size_t i = 0; i < contents.files.size(); i += contents.files.size() / mostFiles + 1) {
        const QFileInfo file(fromPath(contents.files[i]->name()));
        stamp = qHashMulti(stamp, file.size(), file.lastModified().toMSecsSinceEpoch());
    }
    if (!contents.steps.all.empty()) {
        stamp = qHash(QDir(fromPath(contents.path)).entryList(QDir::Dirs | QDir::NoDotAndDotDot), stamp);
    }
    return stamp;
}

} // namespace ckptscope::gui
