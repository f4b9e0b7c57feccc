#pragma once

#include "core/remap/rules/field.h"
#include "core/text/json.h"

#include <QWidget>

class QAbstractItemModel;

namespace ckptscope::gui {

/// The editor of one field of a rule.
class RuleField : public QWidget {
    Q_OBJECT

public:
    /// `completions` may be null.
    static RuleField* create(const FieldSpec& spec, const Json& value, QAbstractItemModel* completions);

    /// Null to leave the field out. What is not a number stays text, for the parser to complain of.
    /// May throw an Error.
    virtual Json value() const = 0;
    /// In a list of numbers.
    virtual void swapItems(size_t /*first*/, size_t /*second*/) {}

signals:
    void changed();
    /// Two parts have changed places.
    void swapped(size_t first, size_t second);
};

} // namespace ckptscope::gui
