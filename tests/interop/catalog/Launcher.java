import com.linecorp.armeria.server.Server;
import com.linecorp.armeria.server.ServerPort;
import io.unitycatalog.server.UnityCatalogServer;
import io.unitycatalog.server.security.SecurityContext;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collection;
import java.util.Scanner;

/** Runs the server on loopback, and answers each user's name with a token, until its input ends. */
public class Launcher {
  public static void main(String[] arguments) {
    try {
      serve(UnityCatalogServer.builder().port(Integer.parseInt(arguments[0])).build());
    } catch (Throwable failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  static void serve(UnityCatalogServer catalog) throws Exception {
    // It would listen on every address, and has no setting for that.
    Server server = (Server) field(catalog, "server").get(catalog);
    Object config = field(server.config(), "delegate").get(server.config());
    var ports = server.config().ports().stream().map(Launcher::onLoopback).toList();
    field(config, "ports").set(config, ports);
    requireLoopback(server.config().ports());
    catalog.start();
    requireLoopback(server.activePorts().values());

    SecurityContext security = (SecurityContext) field(catalog, "securityContext").get(catalog);
    for (Scanner names = new Scanner(System.in); names.hasNextLine(); ) {
      System.out.println("token " + security.createAccessToken(names.nextLine(), Duration.ofHours(2)));
    }
  }

  static ServerPort onLoopback(ServerPort port) {
    var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port.localAddress().getPort());
    return new ServerPort(address, port.protocols());
  }

  static void requireLoopback(Collection<ServerPort> ports) {
    if (!ports.stream().allMatch(port -> port.localAddress().getAddress().isLoopbackAddress())) {
      throw new IllegalStateException("not on loopback: " + ports);
    }
  }

  static Field field(Object owner, String name) throws NoSuchFieldException {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
