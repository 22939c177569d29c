package settings

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // for --logging-format=json
	"k8s.io/klog/v2"
)

const (
	debugVerbosity = 4
	// silent is a verbosity that nobody asks for. Errors are logged at any.
	silent = 100
)

// logging is component-base's settings, and the central controller's two on top of them.
type logging struct {
	config *logsapi.LoggingConfiguration
	level  string
	devel  bool
}

func (l *logging) addFlags(flags *pflag.FlagSet) {
	define(flags, &l.level, "zap-log-level", "info", "the `level` of logs: debug, info or error; -v wins", oneOf("debug", "info", "error"))
	flags.BoolVar(&l.devel, "zap-devel", false, "log readable text at debug level")

	// The rest of component-base's flags are alpha, or of no use here.
	l.config = logsapi.NewLoggingConfiguration()
	standard := pflag.NewFlagSet("logging", pflag.ContinueOnError)
	logsapi.AddFlags(l.config, standard)
	for _, name := range []string{"v", "vmodule", "logging-format"} {
		flags.AddFlag(standard.Lookup(name))
	}
}

// StartLogging sets up the process's logs, which can be done only once.
func (s *Settings) StartLogging() (klog.Logger, error) {
	l, given := s.logging, s.Flags.Changed
	if !given("v") && (l.level == "debug" || l.devel && !given("zap-log-level")) {
		l.config.Verbosity = debugVerbosity
	}
	l.config.Format = strings.ToLower(l.config.Format)
	if err := logsapi.ValidateAndApply(l.config, nil); err != nil {
		return klog.Logger{}, fmt.Errorf("--logging-format, -v or --vmodule: %w", err)
	}
	logger := klog.Background()
	for _, name := range s.misspelt {
		logger.Error(nil, "Ignoring a variable that matches no setting", "name", name)
	}
	if l.level == "error" && !given("v") {
		logger = logger.V(silent)
	}
	return logger, nil
}
