package tailprof

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/sink"
)

// settings checks c, applies the environment and fills in the defaults.
func (c Config) settings() (s engine.Settings, on bool, err error) {
	if err := c.check(); err != nil {
		return s, false, err
	}
	timelineOff := "Config.Timeline is TimelineOff"
	if c.Timeline != TimelineOff {
		timelineOff = "TAILPROF_TIMELINE is off"
	}
	if on, err = c.readEnvironment(); err != nil || !on {
		return s, false, err
	}
	if c.Timeline != TimelineOff {
		timelineOff = ""
	}
	if !c.DeadlineOnly {
		c.SLA = cmp.Or(c.SLA, time.Second)
	}
	base, _ := mountURL(c.BaseURL)
	packages, _ := importPaths(c.AppPackages)
	if c.Dir, err = expandHome(c.Dir); err != nil {
		return s, false, fmt.Errorf("tailprof: Config.Dir (or TAILPROF_DIR) is unusable: %w", err)
	}
	log := safe.NewLog(c.Logger)
	return engine.Settings{
		Rules:   request.Rules{SLA: c.SLA, Fraction: cmp.Or(c.Fraction, 0.5), Floor: cmp.Or(c.DeadlineFloor, 10*time.Millisecond)},
		GroupBy: c.GroupBy, MaxGroups: cmp.Or(c.MaxGroups, 400),
		Dir: c.Dir, MaxDiskBytes: cmp.Or(c.MaxDiskBytes, 256<<20), MaxAge: cmp.Or(c.MaxAge, 14*24*time.Hour),
		Period: cmp.Or(c.Period, 5*time.Minute), Sinks: slices.Clone(c.Sinks),
		Interval: cmp.Or(c.Interval, 10*time.Millisecond), CPUBudget: cmp.Or(c.CPUBudget, 0.02), MaxGoroutines: cmp.Or(c.MaxGoroutines, 256),
		TimelineAlways: c.Timeline == TimelineAlways, TimelineOff: timelineOff, Native: c.Native,
		TimelineExplicit: c.Timeline == TimelineAlways || c.Timeline == TimelineAuto && getenv("TAILPROF_TIMELINE") != "",
		Build:            c.Build, AppPackages: packages,
		Authorize: c.Authorize, BaseURL: base, Service: c.Service, Log: log, Logger: log.Logger(), MeterProvider: c.MeterProvider,
	}, true, nil
}

func (c *Config) check() error {
	var errs []error
	need := func(ok bool, field string, value any, rule string) {
		if !ok {
			errs = append(errs, fmt.Errorf("tailprof: Config.%s is %v, but must %s", field, value, rule))
		}
	}
	const positive = "not be negative"
	need(c.SLA >= 0, "SLA", c.SLA, positive)
	need(c.SLA == 0 || !c.DeadlineOnly, "SLA", c.SLA, "be zero when Config.DeadlineOnly is set")
	need(c.Fraction >= 0 && c.Fraction <= 1, "Fraction", c.Fraction, "be between 0 and 1")
	need(c.DeadlineFloor >= 0, "DeadlineFloor", c.DeadlineFloor, positive)
	need(c.MaxGroups >= 0, "MaxGroups", c.MaxGroups, positive)
	need(c.MaxDiskBytes >= 0, "MaxDiskBytes", c.MaxDiskBytes, positive)
	need(c.MaxAge >= 0, "MaxAge", c.MaxAge, positive)
	need(c.Period == 0 || c.Period >= 100*time.Millisecond, "Period", c.Period, "be at least 100ms")
	need(c.Interval == 0 || c.Interval >= time.Millisecond, "Interval", c.Interval, "be at least 1ms")
	need(c.CPUBudget == 0 || c.CPUBudget >= 1e-6 && c.CPUBudget <= 1, "CPUBudget", c.CPUBudget, "be a share between 0.000001 and 1")
	need(c.MaxGoroutines >= 0, "MaxGoroutines", c.MaxGoroutines, positive)
	need(c.Timeline >= TimelineAuto && c.Timeline <= TimelineOff, "Timeline", c.Timeline, "be TimelineAuto, TimelineAlways or TimelineOff")
	for i, s := range c.Sinks {
		f, isFunc := s.(sink.Func)
		need(s != nil && (!isFunc || f != nil), fmt.Sprintf("Sinks[%d]", i), nil, "be a sink")
	}
	if _, err := mountURL(c.BaseURL); err != nil {
		errs = append(errs, fmt.Errorf("tailprof: Config.BaseURL %w", err))
	}
	if _, err := importPaths(c.AppPackages); err != nil {
		errs = append(errs, fmt.Errorf("tailprof: Config.AppPackages %w", err))
	}
	return errors.Join(errs...)
}

var importPath = regexp.MustCompile(`^\w[\w.~+-]*(/[\w.~+-]+)*$`)

// importPaths returns the paths without the endings by which people say "and all below".
func importPaths(list []string) ([]string, error) {
	var paths []string
	for _, text := range list {
		path := strings.TrimRight(strings.TrimSpace(text), "/.*")
		if !importPath.MatchString(path) {
			return nil, fmt.Errorf("has %q, but must have import paths, such as example.com/shop", text)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// expandHome does what a shell would have, had the path come through one. A path
// that exists as written stays, since profiles may be kept there.
func expandHome(dir string) (string, error) {
	rest, ok := strings.CutPrefix(dir, "~")
	if !ok || rest != "" && !os.IsPathSeparator(rest[0]) {
		return dir, nil
	}
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("it begins with ~, but %w", err)
	}
	return filepath.Join(home, rest), nil
}

// mountURL returns the URL that the routes are below. Its error leaves the text
// out, which may hold a password.
func mountURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil {
		return "", errors.New("is not a URL")
	}
	absolute := (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	if !absolute && text != "" && (!strings.HasPrefix(text, "/") || u.Host != "") {
		return "", errors.New("must begin with http://, https:// or /")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("must have no user, query or fragment")
	}
	base := strings.TrimRight(u.String(), "/?")
	if strings.Trim(u.Path, "/") == "" {
		base += "/profiles"
	}
	return base, nil
}

// readEnvironment lets the environment override c, and reports whether tailprof is on.
func (c *Config) readEnvironment() (on bool, err error) {
	bad := func(name, rule string) (bool, error) {
		return false, fmt.Errorf("tailprof: %s is %q, but must be %s", name, getenv(name), rule)
	}
	offWords, onWords := []string{"off", "false", "0", "no"}, []string{"", "on", "true", "1", "yes"}

	if word := strings.ToLower(getenv("TAILPROF")); slices.Contains(offWords, word) {
		return false, nil
	} else if !slices.Contains(onWords, word) {
		return bad("TAILPROF", "on or off")
	}
	switch word := strings.ToLower(getenv("TAILPROF_TIMELINE")); {
	case word == "auto":
		c.Timeline = TimelineAuto
	case word == "always":
		c.Timeline = TimelineAlways
	case slices.Contains(offWords, word):
		c.Timeline = TimelineOff
	case word != "":
		return bad("TAILPROF_TIMELINE", "auto, always or off")
	}
	if text := getenv("TAILPROF_SLA"); text != "" {
		if c.SLA, err = time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", ""))); err != nil || c.SLA <= 0 {
			return bad("TAILPROF_SLA", "a positive duration with a unit, such as 500ms or 2s")
		}
	}
	c.BaseURL = cmp.Or(getenv("TAILPROF_BASE_URL"), c.BaseURL)
	if _, err := mountURL(c.BaseURL); err != nil {
		return false, fmt.Errorf("tailprof: TAILPROF_BASE_URL %w", err)
	}
	c.Dir = cmp.Or(getenv("TAILPROF_DIR"), c.Dir)
	if list := strings.Fields(strings.ReplaceAll(getenv("TAILPROF_APP_PACKAGES"), ",", " ")); len(list) > 0 {
		c.AppPackages = list
		if _, err := importPaths(list); err != nil {
			return false, fmt.Errorf("tailprof: TAILPROF_APP_PACKAGES %w", err)
		}
	}
	c.Build = cmp.Or(getenv("TAILPROF_BUILD"), c.Build)
	c.Service = cmp.Or(getenv("TAILPROF_SERVICE"), c.Service, getenv("OTEL_SERVICE_NAME"))
	return true, nil
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }
