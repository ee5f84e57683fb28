import com.fasterxml.jackson.databind.ObjectMapper;
import java.sql.Connection;
import java.sql.SQLException;
import org.hibernate.Session;
import org.hibernate.cfg.Configuration;
import org.hibernate.dialect.Dialect;
import org.hibernate.dialect.PostgreSQLDialect;
import org.hibernate.tool.hbm2ddl.DatabaseMetadata;

/** Runs one command in one transaction. System properties override Hibernate's settings. */
public final class App {
  private static final Configuration CONFIGURATION = new Configuration()
      .addAnnotatedClass(Order.class)
      .addAnnotatedClass(Line.class)
      .setProperty("hibernate.connection.url",
          "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/shop?user=app");

  /** Takes the command, and for "show" the key of an order. */
  public static void main(String[] arguments) throws Exception {
    Session session = CONFIGURATION.buildSessionFactory().openSession();
    session.beginTransaction();
    switch (arguments[0]) {
      case "start":
        break;
      case "seed":
        addOrder(session, "seed", 1);
        break;
      case "insert":
        insert(session);
        break;
      case "show":
        Object order = session.get(Order.class, Long.valueOf(arguments[1]));
        System.out.println(new ObjectMapper().writeValueAsString(order));
        break;
      case "diff":
        session.doWork(App::printDifferences);
        break;
      default:
        throw new IllegalArgumentException(arguments[0]);
    }
    session.getTransaction().commit();
  }

  private static Order addOrder(Session session, String customer, int lines) {
    Order order = new Order();
    order.customer = customer;
    while (order.lines.size() < lines) {
      Line line = new Line();
      line.order = order;
      order.lines.add(line);
    }
    session.persist(order);
    return order;
  }

  private static void insert(Session session) {
    Order order = addOrder(session, "tea shop", 2);
    System.out.println(order.id + " " + order.lines.get(0).id + " " + order.lines.get(1).id);
    for (int number = 0; number < 500; number++) {
      addOrder(session, "bulk " + number, 0);
    }
  }

  private static void printDifferences(Connection connection) throws SQLException {
    Dialect dialect = new PostgreSQLDialect();
    DatabaseMetadata database = new DatabaseMetadata(connection, dialect);
    for (String statement : CONFIGURATION.generateSchemaUpdateScript(dialect, database)) {
      System.out.println(statement);
    }
  }
}
