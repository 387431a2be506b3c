package explain_test

import (
	"testing"
)

func TestHowAHolderIsDescribed(t *testing.T) {
	by := func(goroutine uint64, stack string) *written {
		return forMutex().steadily(queue(mutexA, occupant(goroutine, "", stack)))
	}
	onCPUs := func(name string) *written {
		return starved(900).briefly(queue(cpus, each(append(group(2, name), group(1, "y")[0], group(1, "z")[0]), computing)...))
	}
	const sleeping = ", which is sleeping at :1"
	checkBlame(t, map[string]blameCase{
		"with no id":                   {by(0, "shop.job:1"+asleep), "probably job", "probably " + byJobs},
		"with no stack":                {by(9, ""), "", "probably held by goroutine 9"},
		"deep in calls":                {by(9, "shop.a:1 shop.b:1 shop.c:1 shop.d:1 shop.e:1"+asleep), "probably e", "probably held by goroutine 9 in a → b → … → d → e" + sleeping},
		"without the compiler's names": {by(9, "shop.a.gowrap1:1 shop.b.func2.1:1 shop.c:1"+asleep), "probably c", "probably held by goroutine 9 in c" + sleeping},
		"but with one like them":       {by(9, "shop.b.gowrap:1 shop.c:1"+asleep), "probably c", "probably held by goroutine 9 in b.gowrap → c" + sleeping},
		"a handler in a dependency": {by(9, "shop.auth:1 net/http.HandlerFunc.ServeHTTP example.com/dep.Handle:3"+asleep),
			"probably dep.Handle", "probably held by goroutine 9 in auth → dep.Handle, which is sleeping at lib.go:3"},
		"a function with no package": {by(9, "spin:3"+asleep), "probably spin", "probably held by goroutine 9 in spin, which is sleeping at lib.go:3"},
		"like requests on the CPUs":  {onCPUs("orders"), "", "like requests share the CPUs"},
		"others on the CPUs":         {onCPUs("a"), "", "the CPUs are all taken"},
	})
}
