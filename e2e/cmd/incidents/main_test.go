package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/e2e/cmd/incidents/scene"
)

func TestMain(m *testing.M) {
	serveIfAsked()
	os.Exit(m.Run())
}

func TestOneScene(t *testing.T) {
	var out strings.Builder
	if err := run(&out, options{scenes: "^mutex$", length: 3 * time.Second, timeline: true, verbose: true}); err != nil {
		t.Fatal(err)
	}
	if listsVictims := regexp.MustCompile(`across a call \| [1-9]\d* \| [1-9]\d* \| \d+% `); !listsVictims.MatchString(out.String()) {
		t.Errorf("no victims were judged:\n%s", &out)
	}
}

func TestJudge(t *testing.T) {
	deadlock := scene.Scene{Culprits: []string{"/gift"}, Function: "moveTicket", Says: []string{"deadlock|cycle"}}
	turns := scene.Scene{Function: "drawNumber", Says: []string{"turn"}}
	for _, c := range []struct {
		scene scene.Scene
		entry entry
		want  mark
	}{
		{deadlock, entry{Culprit: "GET /gift", Verdict: "a deadlock"}, right},
		{deadlock, entry{Culprit: "scene.moveTicket", Verdict: "a cycle"}, right},
		{deadlock, entry{Culprit: "GET /gift", Verdict: "held"}, silent},
		{deadlock, entry{Verdict: "a deadlock with /gift"}, silent},
		{deadlock, entry{Culprit: "GET /health", Verdict: "a deadlock"}, wrong},
		{turns, entry{Verdict: "they take turns"}, right},
		{turns, entry{Verdict: "waiting for a mutex"}, silent},
		{turns, entry{Culprit: "scene.drawNumber", Verdict: "they take turns"}, wrong},
	} {
		if got := judge(c.scene, c.entry); got != c.want {
			t.Errorf("%+v is %s, want %s", c.entry, markNames[got], markNames[c.want])
		}
	}
}
