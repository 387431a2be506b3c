// A library to load and unload. Builds with different NAMEs have the same
// layout, so that only the build id tells them apart.
#include <unistd.h>

static volatile long sink;

__attribute__((noipa)) static long NAME(long micros) {
	for (long i = 0; i < 300 * micros; i++) {
		sink += i;
	}
	return usleep(micros) + 1;
}

long run(long micros) { return NAME(micros) + 1; }
