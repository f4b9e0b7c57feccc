#pragma once

#include "core/io/error.h"
#include "core/remap/plan.h"
#include "tests/support/suite.h"

#include <QTemporaryDir>

#include <map>

/// Checks that a statement throws an Error of this kind, whose message has these words.
#define VERIFY_ERROR(errorKind, words, ...)                                                                            \
    do {                                                                                                               \
        const auto caught = ckptscope::test::errorOf([&] { __VA_ARGS__; });                                            \
        QVERIFY2(caught, "nothing was thrown");                                                                        \
        QVERIFY2(caught->kind() == (errorKind), caught->what());                                                       \
        QVERIFY2(QString(caught->what()).contains(words), caught->what());                                             \
    } while (false)

namespace ckptscope::test {

std::optional<Error> errorOf(const std::function<void()>& work);

/// A path in tests/fixtures/corpus.
std::filesystem::path corpus(const std::string& path);

/// A folder that is gone when the test ends.
class Scratch {
public:
    std::filesystem::path path() const { return m_folder.path().toStdString(); }
    std::filesystem::path operator/(const std::string& name) const { return path() / name; }
    /// Creates the folders on the way.
    std::filesystem::path write(const std::string& name, const std::string& bytes) const;
    /// A file or folder of the corpus.
    std::filesystem::path copy(const std::string& inCorpus, const std::string& name) const;
    /// Sorted and joined by spaces, hidden ones included.
    QString list(const std::string& folder = {}) const;

private:
    QTemporaryDir m_folder;
};

std::string readFile(const std::filesystem::path& path);

Tensor floatTensor(const std::vector<float>& values, Shape shape);
std::string bytesOf(const Recipe& tensor);
std::vector<float> floatsOf(const Recipe& tensor);
Tensor weightOf(const Checkpoint& checkpoint, const std::string& key);

/// A state dict with nothing around it.
CheckpointPtr checkpointWith(const std::vector<NamedTensor>& weights);
/// From text such as "a.weight:2x3 a.bias:2 head.weight=a.weight step". A key with no shape has the shape [2], and
/// one with = is tied. Every element of the nth tensor is `base` + n.
CheckpointPtr checkpointOf(const std::string& description, float base = 0);
/// The keys once for each of the numbers, which take the place of #.
QString layers(const QString& keys, const std::vector<int>& numbers = {0, 1});
/// From the items of a rules file's list.
Rules rulesOf(const std::string& json);
/// From text as for checkpointOf and rulesOf. The model may be empty; its values start at 100.
Plan planOf(const QString& checkpoint, const QString& model, const QString& rules = {});
/// "a<-b c:missing +d -e": targets with any other source or status, then unexpected and dropped keys.
QString textOf(const Plan& plan);

/// Read without ckptscope's own reader: each tensor's "dtype shape" and bytes.
std::map<std::string, std::pair<std::string, std::string>> parseSafetensors(const std::filesystem::path& path);

struct Outcome {
    int exitCode = -1;
    QString out;
    QString error;
};
Outcome runCli(const QStringList& arguments, const std::filesystem::path& folder = ".");

} // namespace ckptscope::test
