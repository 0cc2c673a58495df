package chunk

// shuffle puts byte k of every item into plane k.
func shuffle(planes, items []byte, size int) {
	shufflePortably(planes, items, size, shuffleVectors(planes[:len(items)], items, size))
}

// unshuffle is the reverse of shuffle.
func unshuffle(items, planes []byte, size int) {
	unshufflePortably(items, planes, size, unshuffleVectors(items, planes[:len(items)], size))
}

// shufflePortably shuffles the items from the first-th on.
func shufflePortably(planes, items []byte, size, first int) {
	n := len(items) / size
	for k := range size {
		plane := planes[k*n : (k+1)*n]
		for i := first; i < n; i++ {
			plane[i] = items[i*size+k]
		}
	}
}

func unshufflePortably(items, planes []byte, size, first int) {
	n := len(items) / size
	for k := range size {
		plane := planes[k*n : (k+1)*n]
		for i := first; i < n; i++ {
			items[i*size+k] = plane[i]
		}
	}
}

// A kernel moves the first count items, a positive multiple of vectorItems,
// between their places and planes that begin n bytes apart.
type kernel func(items, planes *byte, n, count int)

const vectorItems = 16

// shuffleVectors does what the kernels can, and returns how many items that is.
func shuffleVectors(planes, items []byte, size int) int {
	return runKernel(shuffleKernels[size], items, planes, size)
}

func unshuffleVectors(items, planes []byte, size int) int {
	return runKernel(unshuffleKernels[size], items, planes, size)
}

func runKernel(run kernel, items, planes []byte, size int) int {
	n := len(items) / size
	count := n - n%vectorItems
	if run == nil || count == 0 {
		return 0
	}
	run(&items[0], &planes[0], n, count)
	return count
}
