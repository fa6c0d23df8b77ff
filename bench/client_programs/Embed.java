import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import java.util.Map;
import java.util.stream.LongStream;

public class Embed {
  public static void main(String[] arguments) throws Exception {
    var env = OrtEnvironment.getEnvironment();
    var session = env.createSession(arguments[0]);
    long[][] ids = {LongStream.range(2000, 2016).toArray()};
    long[][] mask = {LongStream.generate(() -> 1).limit(16).toArray()};
    var inputs =
        Map.of(
            "input_ids", OnnxTensor.createTensor(env, ids),
            "attention_mask", OnnxTensor.createTensor(env, mask),
            "token_type_ids", OnnxTensor.createTensor(env, new long[1][16]));
    var results = (float[][][]) session.run(inputs).get(0).getValue();
    long start = System.nanoTime();
    for (int left = 200; left > 0; left--) session.run(inputs).close();
    System.out.println((System.nanoTime() - start) / 200e9);
    for (int at = 0; at < 16; at++) System.out.println(results[0][0][at]);
  }
}
