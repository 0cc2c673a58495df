package chunk

// shuffle puts byte k of every item into plane k.
func shuffle(planes, items []byte, size int) {
	n := len(items) / size
	for k := range size {
		plane := planes[k*n : (k+1)*n]
		for i := range plane {
			plane[i] = items[i*size+k]
		}
	}
}

// unshuffle is the reverse of shuffle.
func unshuffle(items, planes []byte, size int) {
	n := len(items) / size
	for k := range size {
		for i, b := range planes[k*n : (k+1)*n] {
			items[i*size+k] = b
		}
	}
}
