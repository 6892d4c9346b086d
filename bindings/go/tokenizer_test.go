package cameo_test

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"cameo"
)

const vocabulary = "testdata/tokenizer.json"

func TestAnEncodingHasEveryTensor(t *testing.T) {
	tokenizer := must(cameo.ParseTokenizer(must(os.ReadFile(vocabulary))))
	encoding := must(tokenizer.EncodePairs([]string{"Cats", ""}, []string{"sleep", "dog"}))
	defer encoding.Close()
	tokenizer.Close()
	expectEqual(t, must(encoding.IDs()), cameo.NewTensor([]int64{2, 4, 6, 3, 7, 3, 2, 3, 5, 3, 0, 0}, 2, 6))
	expectEqual(t, must(encoding.AttentionMask()).Data[6:], []int64{1, 1, 1, 1, 0, 0})
	expectEqual(t, must(encoding.TypeIDs()).Data[:6], []int64{0, 0, 0, 0, 1, 1})
	expectEqual(t, must(encoding.SequenceIDs()).Data[:6], []int64{-1, 0, 0, -1, 1, -1})
	expectEqual(t, must(encoding.Offsets()).Data[2:6], []int64{0, 3, 3, 4})
}

func TestATokenizerKnowsItsPiecesAndSettings(t *testing.T) {
	tokenizer := must(cameo.OpenTokenizer(vocabulary))
	defer tokenizer.Close()
	short := must(tokenizer.Clone(cameo.With("max_length", 3)))
	defer short.Close()
	expectEqual(t, must(must(short.Encode("cats")).IDs()).Data, []int64{2, 4, 3})
	expectEqual(t, must(must(short.Encode("cats sleep", "dog")).TruncatedCounts()), []int{2, 0})
	expectEqual(t, must(must(short.Encode()).TruncatedCounts()), []int{})
	expectEqual(t, must(must(tokenizer.Encode("cats")).IDs()).Data, []int64{2, 4, 6, 3})
	expectEqual(t, must(must(tokenizer.Encode()).IDs()).Dims[0], 0)
	expectEqual(t, must(tokenizer.PieceCount()), 8)
	expectEqual(t, must(tokenizer.Piece(6)), "##s")
	expectEqual(t, must(tokenizer.ID("dog")), 5)

	expectEqual(t, must(tokenizer.Decode([]int64{4, 8, 6})), "cats")

	expectError(t, errorOf(tokenizer.Piece(8)), cameo.ErrOutOfRange, "8")
	expectError(t, errorOf(tokenizer.ID("")), cameo.ErrNotFound, "")
	expectError(t, errorOf(tokenizer.Decode([]int64{-1})), cameo.ErrOutOfRange, "-1")
	expectError(t, errorOf(tokenizer.EncodePairs([]string{"a"}, nil)), cameo.ErrInvalidArgument, "second")
	expectError(t, errorOf(tokenizer.Clone(cameo.With("max_length", "long"))), cameo.ErrInvalidArgument, "long")
	expectError(t, errorOf(cameo.OpenTokenizer("absent.json")), fs.ErrNotExist, "absent.json")
}

func TestAnEncodingSetsTheInputsOfOneRun(t *testing.T) {
	tokenizer := must(cameo.OpenTokenizer(vocabulary))
	encoding := must(tokenizer.Encode("dog"))
	model := build(t, graph([]cameo.Port{port("input_ids", cameo.Int32, -1, -1), port("more", cameo.Int32, 1)},
		node("Add", "input_ids more", "y", nil)), cameo.WithClones(1))
	more, own := cameo.Values{"more": list[int32](10)}, cameo.Values{"input_ids": cameo.NewTensor([]int32{1}, 1, 1)}
	expectEqual(t, must(model.Run(t.Context(), encoding, more)), cameo.Values{"y": cameo.NewTensor([]int32{12, 15, 13}, 1, 3)})
	expectError(t, errorOf(model.Run(t.Context(), more)), cameo.ErrFailedPrecondition, "input_ids")

	session := must(model.NewSession())
	defer session.Close()
	first := must(session.Run(t.Context(), own, more))
	must(session.Run(t.Context(), encoding))
	expectEqual(t, must(session.Run(t.Context(), own)), first)

	decoder := must(tokenizer.NewDecoder())
	expectOK(t, errors.Join(encoding.Close(), tokenizer.Close(), decoder.Close()))
	for _, err := range []error{errorOf(model.Run(t.Context(), encoding)), errorOf(tokenizer.Encode("")), errorOf(decoder.Push(4))} {
		expectError(t, err, cameo.ErrClosed, "")
	}
}

func TestPoolingLeavesOutMaskedTokens(t *testing.T) {
	tokens, mask := cameo.NewTensor([]float32{1, 3, 8}, 1, 3, 1), cameo.NewTensor([]int64{1, 1, 0}, 1, 3)
	for pooling, want := range map[cameo.Pooling]float32{cameo.PoolMean: 2, cameo.PoolFirst: 1, cameo.PoolLast: 3} {
		expectEqual(t, must(cameo.Pool(tokens, mask, pooling)), cameo.NewTensor([]float32{want}, 1, 1))
	}
	expectEqual(t, must(cameo.Pool(tokens, nil, cameo.PoolMean)).Data, []float32{4})
	expectEqual(t, must(cameo.Normalize(floats(0, -2))), floats(0, -1))
	expectError(t, errorOf(cameo.Pool(nil, mask, cameo.PoolMean)), cameo.ErrInvalidArgument, "nil")
	expectError(t, errorOf(cameo.Normalize(mask)), cameo.ErrInvalidArgument, "int64")
}
