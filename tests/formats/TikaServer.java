import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.tika.io.TikaInputStream;
import org.apache.tika.metadata.Metadata;
import org.apache.tika.parser.AutoDetectParser;
import org.apache.tika.parser.ParseContext;
import org.apache.tika.parser.Parser;
import org.apache.tika.parser.RecursiveParserWrapper;
import org.apache.tika.parser.ocr.TesseractOCRConfig;
import org.apache.tika.sax.BasicContentHandlerFactory;
import org.apache.tika.sax.RecursiveParserWrapperHandler;

/** Tika's real parsers behind PUT /rmeta/text. Prints its port, and ends with its input. */
public class TikaServer {
    private static final Parser PARSER = new RecursiveParserWrapper(new AutoDetectParser());

    public static void main(String[] arguments) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/rmeta/text", TikaServer::answer);
        server.start();
        System.out.println("port " + server.getAddress().getPort());
        System.in.read();
        System.exit(0);
    }

    private static void answer(HttpExchange exchange) throws IOException {
        String limit = exchange.getRequestHeaders().getFirst("writeLimit");
        var handler = new RecursiveParserWrapperHandler(new BasicContentHandlerFactory(
            BasicContentHandlerFactory.HANDLER_TYPE.TEXT, limit == null ? -1 : Integer.parseInt(limit)));
        TesseractOCRConfig ocr = new TesseractOCRConfig();
        ocr.setSkipOcr("true".equals(exchange.getRequestHeaders().getFirst("X-Tika-OCRskipOcr")));
        ParseContext context = new ParseContext();
        context.set(TesseractOCRConfig.class, ocr);
        try (InputStream stream = TikaInputStream.get(exchange.getRequestBody().readAllBytes())) {
            PARSER.parse(stream, handler, new Metadata(), context);
        } catch (Exception recordedInTheMetadata) {
            // The real server answers 200 here too.
        }
        byte[] reply = handler.getMetadataList().stream().map(TikaServer::json)
            .collect(Collectors.joining(",", "[", "]")).getBytes("US-ASCII");
        exchange.sendResponseHeaders(200, reply.length);
        exchange.getResponseBody().write(reply);
        exchange.close();
    }

    private static String json(Metadata metadata) {
        return Arrays.stream(metadata.names())
            .map(name -> quoted(name) + ":" + values(metadata.getValues(name)))
            .collect(Collectors.joining(",", "{", "}"));
    }

    private static String values(String[] values) {
        return values.length == 1 ? quoted(values[0])
            : Arrays.stream(values).map(TikaServer::quoted).collect(Collectors.joining(",", "[", "]"));
    }

    private static String quoted(String text) {
        return text.chars().mapToObj(unit -> String.format("\\u%04x", unit))
            .collect(Collectors.joining("", "\"", "\""));
    }
}
