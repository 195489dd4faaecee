/* Watches Qt's main loop. It idles in a modal loop, and then one callback is slow. */
#include <QAbstractEventDispatcher>
#include <QCoreApplication>
#include <QEventLoop>
#include <QThread>
#include <QTimer>
#include <stackwatch/stackwatch.hpp>

class LoopWatch : public QObject
{
  public:
    explicit LoopWatch(std::chrono::milliseconds deadline) : watch_("main", deadline)
    {
        using Dispatcher = QAbstractEventDispatcher;
        connect(Dispatcher::instance(), &Dispatcher::awake, this, [this] { set_busy(true); });
        connect(Dispatcher::instance(), &Dispatcher::aboutToBlock, this,
                [this] { set_busy(false); });
        QCoreApplication::instance()->installEventFilter(this);
    }

    bool eventFilter(QObject *, QEvent *) override
    {
        if (!busy_)
            set_busy(true);
        return false;
    }

  private:
    void set_busy(bool busy)
    {
        busy_ = busy;
        busy ? watch_.begin() : watch_.end();
    }

    stackwatch::Watch watch_;
    bool busy_ = false;
};

[[gnu::noinline]] void slow_callback()
{
    QThread::sleep(1);
    QCoreApplication::exit(0);
}

/* Its loop runs inside one of the main loop's callbacks. */
static void ask_the_user(QTimer &answer)
{
    QEventLoop dialog;
    QObject::connect(&answer, SIGNAL(timeout()), &dialog, SLOT(quit()));
    answer.start(800);
    dialog.exec();
}

int main(int argc, char **argv)
try {
    const QCoreApplication application(argc, argv);
    const stackwatch::Monitor monitor;
    LoopWatch watch(std::chrono::milliseconds(500));

    QTimer click, answer, job;
    QObject::connect(&click, &QTimer::timeout, [&] {
        click.stop();
        ask_the_user(answer);
        job.start(50);
    });
    QObject::connect(&job, &QTimer::timeout, slow_callback);
    click.start(0);
    return QCoreApplication::exec();
} catch (const std::exception &error) {
    qCritical("stackwatch: %s", error.what());
    return 1;
}
