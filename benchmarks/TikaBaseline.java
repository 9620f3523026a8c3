import java.io.InputStream;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.tika.io.TikaInputStream;
import org.apache.tika.metadata.Metadata;
import org.apache.tika.parser.AutoDetectParser;
import org.apache.tika.parser.ParseContext;
import org.apache.tika.parser.Parser;
import org.apache.tika.parser.ocr.TesseractOCRConfig;
import org.apache.tika.sax.BodyContentHandler;

/** Reads a folder as FSCrawler does, on all cores. Writes a path and its text, each ended by NUL. */
public class TikaBaseline {
    private static final int CAP = 100_000;

    public static void main(String[] arguments) throws Exception {
        Parser parser = new AutoDetectParser();
        List<Path> files;
        try (Stream<Path> walk = Files.walk(Path.of(arguments[0]))) {
            files = walk.filter(Files::isRegularFile).toList();
        }
        try (PrintWriter out = new PrintWriter(arguments[1], StandardCharsets.UTF_8)) {
            files.parallelStream().forEach(file -> out.write(file + "\0" + text(parser, file) + "\0"));
        }
    }

    private static String text(Parser parser, Path file) {
        TesseractOCRConfig ocr = new TesseractOCRConfig();
        ocr.setSkipOcr(true);
        ParseContext context = new ParseContext();
        context.set(TesseractOCRConfig.class, ocr);
        context.set(Parser.class, parser);
        Metadata metadata = new Metadata();
        BodyContentHandler text = new BodyContentHandler(CAP);
        try (InputStream stream = TikaInputStream.get(file, metadata)) {
            parser.parse(stream, text, metadata, context);
        } catch (Exception | LinkageError capOrDamage) {
            // The text so far still counts.
        }
        return text.toString().replace('\0', ' ');
    }
}
