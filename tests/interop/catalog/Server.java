import io.unitycatalog.server.UnityCatalogServer;

/** Starts the server alone, on loopback. Its own main adds a proxy that listens on every address. */
public class Server {
  public static void main(String[] arguments) throws Exception {
    UnityCatalogServer.builder().port(Integer.parseInt(arguments[0])).build().start();
    System.out.println("ready");
    // It ends with the process that started it.
    System.in.read();
    System.exit(0);
  }
}
