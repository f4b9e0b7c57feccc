#include "app/gui/document/picked.h"

#include "app/gui/common/text.h"
#include "core/values/numbers.h"

#include <QObject>

namespace ckptscope::gui {

std::vector<Subject> Picked::subjects() const
{
    std::vector<Subject> found;
    const auto add = [&found](const QString& role, const std::string& key, const Tensor& tensor) {
        const bool hasValues = tensor && tensor->presence() == Presence::Stored;
        if (hasValues && std::ranges::count(found, tensor, &Subject::tensor) == 0) {
            found.push_back({role, shown(key), tensor});
        }
        return hasValues;
    };
    if (!isKey()) {
        return found;
    }
    const NamedTensor& own = comparison->weight(side, row);
    add(side == Side::Checkpoint    ? QObject::tr("Checkpoint")
        : comparison->showsResult() ? QObject::tr("After the rules")
                                    : QObject::tr("Model"),
        own.key, own.tensor);
    const int modelRow = side == Side::Model ? row : comparison->rows[side][row].partner;
    if (modelRow == KeyTree::none || !comparison->plan) {
        return found;
    }
    const Plan& plan = *comparison->plan;
    const Target& target = plan.targets[comparison->row(Side::Model, modelRow).weight];
    if (target.sources.size() == 1 && target.tensor == plan.checkpoint->weights()[target.sources[0]].tensor) {
        add(QObject::tr("Checkpoint"), plan.sourceKey(target.sources[0]), target.tensor);
    }
    const bool hasOffer = add(QObject::tr("After the rules"), target.key, target.tensor);
    if (add(QObject::tr("Model"), target.key, target.expected) && hasOffer &&
        asReal(target.tensor)->shape() == asReal(target.expected)->shape()) {
        add(QObject::tr("Difference"), target.key, differenceOf(target.tensor, target.expected));
    }
    return found;
}

} // namespace ckptscope::gui
