#pragma once

#include <QList>
#include <QString>

#include <vector>

/// The form of each kind of rule. Its fields are those of the rules file, so the file's parser checks them.
namespace ckptscope::gui {

/// Whose keys complete what is typed.
enum class Completion { None, Checkpoint, Model };

struct FieldSpec {
    enum class Type { Text, OptionalText, TextList, Number, Numbers, Flag, Choice, Folder, Pairs, Object };

    const char* name;
    Type type;
    QString label;
    /// What an empty field means.
    QString placeholder{};
    Completion completion = Completion::None;
    /// For a Choice, the file's word and then ours. An empty word leaves the field out.
    QList<std::pair<QString, QString>> choices{};
};

struct RuleForm {
    QString kind;
    QString summary;
    QString help;
    std::vector<FieldSpec> fields;
};

const std::vector<RuleForm>& ruleForms();
/// For the file's word for a syntax.
QString syntaxHelp(const QString& syntax);

} // namespace ckptscope::gui
