#include "app/gui/document/example.h"

#include "core/remap/rules_file.h"

#include <QFile>

namespace ckptscope::gui {
namespace {

Location resource(const std::string& name)
{
    QFile file(":/example/" + QString::fromStdString(name));
    const QByteArray bytes = file.open(QIODevice::ReadOnly) ? file.readAll() : QByteArray();
    return {memoryFolder("built-in example", {{name, bytes.toStdString()}}), name};
}

} // namespace

void openExample(Document& document)
{
    const Location rulesFile = resource("rules.json");
    document.start(Document::tr("open the example"), {{Opened::from(openCheckpoint(resource("asr-epoch12.pt"))),
                                                       Opened::from(openCheckpoint(resource("speech-model.pt")))},
                                                      readRules(*rulesFile.folder->open(rulesFile.file)),
                                                      {},
                                                      true});
}

} // namespace ckptscope::gui
