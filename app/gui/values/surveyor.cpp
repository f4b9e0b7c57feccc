#include "app/gui/values/surveyor.h"

#include "app/gui/common/remedies.h"
#include "app/gui/common/text.h"

#include <mutex>

namespace ckptscope::gui {

void Surveyor::start(const Tensor& tensor, SurveyOptions options)
{
    m_job.cancel();
    m_survey = {};
    m_failure.clear();
    if (tensor) {
        struct Mailbox {
            std::mutex mutex;
            std::optional<Survey> letter;
        };
        const auto mailbox = std::make_shared<Mailbox>();
        // Only once the last has been taken, since a copy costs as much as reading a slab.
        options.partial = [mailbox](const Survey& survey) {
            if (const std::scoped_lock lock(mailbox->mutex); !mailbox->letter) {
                mailbox->letter = survey;
            }
        };
        const auto take = [this](const Survey& survey) {
            m_survey = survey;
            emit changed();
        };
        m_job.start([tensor, options](const Work& work) { return surveyOf(tensor, options, work); }, take,
                    [this, take](const std::exception& error) {
                        m_failure = failureText(error);
                        take({});
                    },
                    [mailbox, take](double /*share*/) {
                        std::unique_lock lock(mailbox->mutex);
                        const std::optional<Survey> letter = std::exchange(mailbox->letter, std::nullopt);
                        lock.unlock();
                        if (letter) {
                            take(*letter);
                        }
                    });
    }
    emit changed();
}

} // namespace ckptscope::gui
