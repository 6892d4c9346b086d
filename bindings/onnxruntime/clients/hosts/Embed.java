import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.Arrays;
import java.util.Map;
import java.util.function.IntToLongFunction;

/** Usage: java Embed.java MINILM.onnx. Prints the best time of a run, and some of its results. */
public class Embed {
    static final OrtEnvironment ENVIRONMENT = OrtEnvironment.getEnvironment();

    static OnnxTensor row(IntToLongFunction value) throws OrtException {
        long[][] values = new long[1][128];
        Arrays.setAll(values[0], value);
        return OnnxTensor.createTensor(ENVIRONMENT, values);
    }

    public static void main(String[] arguments) throws OrtException {
        var options = new OrtSession.SessionOptions();
        options.setIntraOpNumThreads(2);
        var feeds = Map.of("input_ids", row(at -> 1000 + 37 * at), "attention_mask", row(at -> 1), "token_type_ids", row(at -> 0));
        double best = Double.POSITIVE_INFINITY;
        float[] values = new float[1000];
        try (var session = ENVIRONMENT.createSession(arguments[0], options)) {
            for (int run = 0; run < 50; run++) {
                long start = System.nanoTime();
                try (var outputs = session.run(feeds)) {
                    best = Math.min(best, (System.nanoTime() - start) / 1e9);
                    ((OnnxTensor) outputs.get(0)).getFloatBuffer().get(values);
                }
            }
        }
        System.out.println(best + " " + Arrays.toString(values).replaceAll("[\\[\\],]", ""));
    }
}
