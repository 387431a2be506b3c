// Workloads in C++.
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <pthread.h>

#include "tailprof.h"

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

extern "C" long nativetestCallback(long handle);

namespace codec {

volatile long sink;

template <typename Pixel> class Encoder {
public:
	FRAME void encode(Clock::duration length) {
		for (auto end = Clock::now() + length; Clock::now() < end;) {
			for (Pixel i = 0; i < 5000; i++) {
				sink = sink + i;
			}
		}
	}
};

FRAME void flush(Clock::duration length) { std::this_thread::sleep_for(length); }
FRAME void tidy_up(Clock::duration length) { std::this_thread::sleep_for(length); }

FRAME void fail(int depth) {
	std::string held(100, 'x');
	if (depth == 0) {
		throw std::runtime_error(held);
	} else if (depth > 0) {
		fail(depth - 1);
	}
}

} // namespace codec

// encode_on_thread waits for a thread that works for the request, and then for no one.
extern "C" FRAME long encode_on_thread(long request) {
	int attached = 0;
	std::thread([&] {
		pthread_setname_np(pthread_self(), "encoder");
		attached = tailprof_attach(request);
		codec::Encoder<int>().encode(200ms);
		codec::flush(200ms);
		tailprof_detach();
		codec::tidy_up(100ms);
	}).join();
	return attached;
}

// churn keeps the allocator and the exception machinery busy.
extern "C" FRAME long churn(long rounds) {
	long caught = 0;
	for (long i = 0; i < rounds; i++) {
		std::map<long, std::vector<char>> blocks;
		for (long size = 8; size < 400000; size *= 3) {
			blocks[size].resize(size);
		}
		try {
			codec::fail(i % 20);
		} catch (const std::runtime_error &) {
			caught++;
		}
	}
	return caught;
}

// churn_on_thread leaves it to the thread's exit to detach it.
extern "C" FRAME long churn_on_thread(long request) {
	long caught = 0;
	std::thread([&] {
		tailprof_attach(request);
		caught = churn(200);
		codec::flush(2ms);
	}).join();
	return caught;
}

extern "C" FRAME long call_go_on_thread(long handle) {
	std::thread([&] { nativetestCallback(handle); }).join();
	return 0;
}
