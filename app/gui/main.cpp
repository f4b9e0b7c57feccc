#include "app/gui/common/text.h"
#include "app/gui/common/theme.h"
#include "app/gui/dialogs/ssh_prompt.h"
#include "app/gui/main_window.h"
#include "app/gui/session/settings.h"
#include "app/gui/session/work.h"
#include "core/io/error.h"
#include "core/io/platform/system.h"
#include "core/places/place.h"
#include "core/remap/rule_options.h"
#include "core/text/unicode.h"

#include <QApplication>
#include <QCommandLineParser>

#include <csignal>

namespace ckptscope::gui {
namespace {

constexpr int exitError = 2;

std::optional<std::string> valueOf(const QCommandLineParser& parser, const QString& option)
{
    return parser.isSet(option) ? std::optional(parser.value(option).toStdString()) : std::nullopt;
}

/// Before there is a QApplication, so that --help and mistakes need no display.
void parseArguments(QCommandLineParser& parser, int argc, char** argv)
{
    const QCoreApplication application(argc, argv);
    QCoreApplication::setApplicationVersion(CKPTSCOPE_VERSION);
    parser.setApplicationDescription("See a checkpoint beside a model, fix what will not load, and export.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addPositionalArgument("CHECKPOINT", "A file, a folder, a remote place, or a piece of work that was saved.",
                                 "[CHECKPOINT");
    parser.addPositionalArgument("MODEL", "What the model expects: a checkpoint, a spec, or the text of a load error.",
                                 "[MODEL]]");
    parser.addOptions(
        {{"root", "Where the checkpoint's weights are, as a dotted path.", "PATH"},
         {"step", "Which step of a run folder.", "N|TAG"},
         {"no-masters", "Take the 16-bit weights, not the fp32 master weights."},
         {"model-root", "The model's root.", "PATH"},
         {"model-step", "The model's step.", "N|TAG"},
         {"dequantize", "Turn quantized weights back into floats."},
         {"lora-alpha", "For an adapter that records none; or else merge the checkpoint's own pairs.", "ALPHA"},
         {"merge-lora", "Merge an adapter's file or folder.", "ADAPTER"},
         {"lora-strength", "Scale all adapters, or given once for each, one each.", "X"},
         {"rules", "A rules file.", "FILE"},
         {"rule", "One rule, as in a rules file.", "JSON"},
         {"scope-map", "FunASR's prefix pairs.", "SRC,DST,..."},
         {"excludes", "Model keys that keep their own values.", "PREFIX,..."},
         {"init-param", "Put another checkpoint's scope on top.", "FILE:SRC:DST:EXCLUDES"},
         {"return-rules", "Write the rules there when the window closes, as the Python package asks.", "FILE"}});
    if (!parser.parse(QCoreApplication::arguments()) || parser.positionalArguments().size() > 2) {
        const QString cause = parser.errorText().isEmpty() ? "too many arguments" : parser.errorText().chopped(1);
        throw Error(ErrorKind::BadArgument, {}, cause.toStdString(), "See `ckptscope-gui --help`");
    }
    parser.process(application);
}

Document::State initialState(const QCommandLineParser& parser)
{
    const QStringList files = parser.values("rules");
    RuleOptions options{{}, valueOf(parser, "scope-map"), valueOf(parser, "excludes")};
    std::ranges::transform(files, std::back_inserter(options.files), toPath);
    std::ranges::transform(parser.values("merge-lora"), std::back_inserter(options.adapters), toPath);
    for (const QString& rule : parser.values("rule")) {
        options.inlineRules.push_back(rule.toStdString());
    }
    for (const QString& text : parser.values("init-param")) {
        options.initParams.push_back(toPath(text));
    }
    for (const QString& text : parser.values("lora-strength")) {
        bool isNumber = false;
        options.loraStrengths.push_back(text.toDouble(&isNumber));
        if (!isNumber) {
            throw Error(ErrorKind::BadArgument, {}, "the strength '" + text.toStdString() + "' is not a number",
                        "Write one like 0.8");
        }
    }
    options.dequantize = parser.isSet("dequantize");
    if (parser.isSet("lora-alpha")) {
        options.loraAlpha = parser.value("lora-alpha").toDouble();
    }
    DecidedRules loaded = loadDecidedRules(options);
    Document::State state{.rules = std::move(loaded.rules), .decisions = std::move(loaded.decisions)};
    // Save writes back to the file only if the rules are all from it.
    if (files.size() == 1 && !remotePlaceOf(toPath(files[0])) && state.rules == loadRules({options.files})) {
        state.rulesPath = files.front();
    }
    return state;
}

/// The relocatable archive brings its own fontconfig, which would look for its settings where it was built.
void useBundledFonts()
{
    std::error_code absent;
    const auto settings = programPath().parent_path() / "../lib/ckptscope/fonts/fonts.conf";
    if (exists(settings, absent) && !qEnvironmentVariableIsSet("FONTCONFIG_FILE")) {
        qputenv("FONTCONFIG_FILE", settings.c_str());
    }
}

int promptForSsh(char** argv)
{
    useBundledFonts();
    int argc = 1; // the question is no option of Qt's
    QApplication application(argc, argv);
    applyTheme(application, savedThemeChoice());
    return answerSshPrompt(QString::fromLocal8Bit(argv[1]));
}

int run(int argc, char** argv)
{
    if (isSshPrompt() && argc == 2) {
        return promptForSsh(argv);
    }
    routeSshPrompts(fromPath(programPath()));
    QCommandLineParser parser;
    parseArguments(parser, argc, argv);
    Document::State state = initialState(parser);
    if (!qEnvironmentVariableIsSet("DISPLAY") && !qEnvironmentVariableIsSet("WAYLAND_DISPLAY") &&
        !qEnvironmentVariableIsSet("QT_QPA_PLATFORM")) {
        throw Error(ErrorKind::Unsupported, {}, "there is no display to open a window on",
                    "Connect with `ssh -X`, or use the `ckptscope` command beside this program");
    }

    useBundledFonts();
    QApplication application(argc, argv);
    applyTheme(application, savedThemeChoice());
    QApplication::setWindowIcon(QIcon(":/icons/ckptscope.svg"));
    QApplication::setDesktopFileName("ckptscope");
    Document document;
    MainWindow window(document);
    document.start({}, std::move(state));
    const QStringList paths = parser.positionalArguments();
    if (paths.size() == 1 && paths[0].endsWith(shown(workEnding))) {
        if (document.decidedRules() != DecidedRules() ||
            std::ranges::any_of(std::array{"root", "step", "no-masters", "model-root", "model-step"},
                                [&parser](const char* flag) { return parser.isSet(flag); })) {
            throw Error(ErrorKind::BadArgument, toPath(paths[0]), "a file of work has its own rules, steps and roots",
                        "Open it without other options");
        }
        window.open(Side::Checkpoint, paths[0]);
    } else if (!paths.isEmpty()) {
        document.open(Side::Checkpoint, toPath(paths[0]),
                      {valueOf(parser, "root"), valueOf(parser, "step"), !parser.isSet("no-masters")});
    }
    if (paths.size() > 1) {
        document.open(Side::Model, toPath(paths[1]), {valueOf(parser, "model-root"), valueOf(parser, "model-step")});
    }
    if (parser.isSet("return-rules")) {
        window.returnRulesTo(toPath(parser.value("return-rules")));
    }
    window.show();
    return QApplication::exec();
}

} // namespace
} // namespace ckptscope::gui

int main(int argc, char** argv)
{
    std::signal(SIGXFSZ, SIG_IGN); // a file size limit should be an error, not a crash
    try {
        return ckptscope::gui::run(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "ckptscope-gui: %s\n", ckptscope::printable(error.what()).c_str());
        return ckptscope::gui::exitError;
    }
}
