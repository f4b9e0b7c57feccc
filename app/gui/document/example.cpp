#include "app/gui/document/example.h"

#include "core/remap/rules_file.h"
#include "core/text/json.h"

#include <QDir>

namespace ckptscope::gui {
namespace {

Location resource(const std::string& name, const QString& folder = ":/example/")
{
    QFile file(folder + QString::fromStdString(name));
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

std::vector<ExampleRules> exampleRules()
{
    const QString folder = ":/rules/";
    std::vector<ExampleRules> examples;
    for (const QString& name : QDir(folder).entryList()) {
        const auto [place, file] = resource(name.toStdString(), folder);
        const SourcePtr source = place->open(file);
        examples.push_back({QString::fromStdString(readJson(*source).at("title")), readRules(*source)});
    }
    std::ranges::sort(examples, {}, &ExampleRules::title);
    return examples;
}

} // namespace ckptscope::gui
